#include "edgecore/host/process.h"

#include <nss.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "common/base/files.h"
#include "common/base/text.h"
#include "edgecore/packaging/bundle_layout.h"

#ifdef __GLIBC__
#endif
namespace edgejobs::edgecore {
namespace {

// The kernel then ran the loader as the program, and so mapped no interpreter.
bool IsBundled() { return getauxval(AT_BASE) == 0; }

}  // namespace

std::string OwnProgram() {
  // The starter passes its own path. Unlike a path, the link still holds once a package has replaced the
  // file.
  return IsBundled() ? program_invocation_name : "/proc/" + std::to_string(getpid()) + "/exe";
}

std::vector<std::string> FindTransferHelper() {
  if (IsBundled()) {
    // As packaging/starter.cc starts the agent.
    const std::string libraries = OwnProgram() + packaging::kLibrariesSuffix;
    if (!Exists(libraries + "/transfer")) return {};
    return {libraries + "/edgejobs-edgecore", "--inhibit-cache", "--library-path", "$ORIGIN",
            libraries + "/transfer"};
  }
  if (const std::string path = FindCompanion("edgejobs-transfer"); !path.empty()) return {path};
  return {};
}

void UseOwnResolver() {
#ifdef __GLIBC__
  if (IsBundled()) __nss_configure_lookup("hosts", "files dns");
#endif
}

std::string OperatingSystem() {
  constexpr std::string_view kKey = "PRETTY_NAME=";
  const std::string release =
      ReadFile(Exists("/etc/os-release") ? "/etc/os-release" : "/usr/lib/os-release").value_or("");
  for (const std::string_view line : Split(release, '\n')) {
    if (!line.starts_with(kKey)) continue;
    std::string name(Trim(line.substr(kKey.size())));
    std::erase_if(name, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
    return name;
  }
  return "";
}

}  // namespace edgejobs::edgecore
