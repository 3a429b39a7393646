#include "edgecore/commands/commands.h"

#include <fcntl.h>

#include <cstdlib>

#include "common/base/table.h"

namespace edgejobs::edgecore {
namespace {

constexpr const char* kInstalledConfig = "/etc/edgejobs/edgecore.yaml";

// The path may be a pipe, which would wait for a writer.
constexpr int kOpenToLock = O_RDONLY | O_NONBLOCK | O_CLOEXEC;

}  // namespace

Arguments WithUsualConfig(CommandLine& line, Arguments arguments) {
  for (const char* flag : {"--config", "--state-dir", "--join"}) {
    if (line.FindLast(flag, arguments)) return arguments;
  }
  if (const char* chosen = std::getenv("EDGEJOBS_CONFIG"); chosen != nullptr && *chosen != '\0') {
    arguments.insert(arguments.begin(), {"--config", chosen});
  } else if (Exists(kInstalledConfig)) {
    arguments.insert(arguments.begin(), {"--config", kInstalledConfig});
  }
  return arguments;
}

void DeclareOutput(CommandLine& line, std::string& format) {
  line.Add("output", "The output format", format).Short('o').ValueName("FORMAT").Choices({"json", "yaml"});
}

void PrintDocument(std::string_view format, JsonView document) {
  fmt::print("{}", format == "json" ? document.Dump() + "\n" : WriteYaml(document));
}

int PrintFailure(std::string_view command, const Error& error) {
  fmt::print(stderr, "edgejobs-edgecore {}: {}\n", command, Printable(error.message));
  return kExitFailure;
}

Descriptor MarkInUse(const std::string& path) {
  Descriptor file(open(path.c_str(), kOpenToLock));
  struct flock shared = {.l_type = F_RDLCK};
  fcntl(file.Get(), F_OFD_SETLK, &shared);
  return file;
}

bool IsInUse(const std::string& path) {
  const Descriptor file(open(path.c_str(), kOpenToLock));
  struct flock exclusive = {.l_type = F_WRLCK};
  return fcntl(file.Get(), F_OFD_GETLK, &exclusive) == 0 && exclusive.l_type != F_UNLCK;
}

}  // namespace edgejobs::edgecore
