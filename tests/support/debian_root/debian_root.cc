#include "tests/support/debian_root/debian_root.h"

#include <map>

#include "common/base/text.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

constexpr Duration kLongStep = 2h;

std::string AskShell(const std::string& file, const std::string& command) {
  return std::string(Trim(MustRun({"bash", "-c", R"(source "$0" && )" + command, file})));
}

// Made once for each suite, from this machine's own mirror.
const TempDir& MinimalDebian(const std::string& suite) {
  static std::map<std::string, TempDir> roots;
  const TempDir& root = roots[suite];
  if (Exists(root.Path("etc"))) return root;
  MustRunLong({"unshare", "--mount", "debootstrap", "--variant=minbase", suite, root.Path(),
               AskShell(SourcePath("scripts/lib/common.sh"), "debian_archive")});
  MustRun({"chmod", "755", root.Path()});
  MustRunLong({"chroot", root.Path(), "env", "TMPDIR=/tmp", "apt-get", "update"});
  return root;
}

}  // namespace

std::string MustRunLong(const Argv& argv) {
  Process process(argv);
  if (process.Wait(kLongStep) != 0)
    throw std::runtime_error(Join(argv, " ") + " failed:\n" + process.Output());
  return process.Output();
}

std::string DebianRoot::OwnSuite() { return AskShell("/etc/os-release", "echo $VERSION_CODENAME"); }

DebianRoot::DebianRoot(std::string suite) : suite_(std::move(suite)) {
  MustRunLong({"cp", "--archive", MinimalDebian(suite_).Path("."), folder_.Path()});
}

DebianRoot::~DebianRoot() {
  if (system_) system_->Stop();
}

Argv DebianRoot::Entry() const {
  return pid_.empty() ? Argv{"chroot", folder_.Path()} : Argv{"nsenter", "--all", "--target", pid_};
}

std::string DebianRoot::Do(const Argv& argv) const {
  const Argv plain{"env", "DEBIAN_FRONTEND=noninteractive", "TMPDIR=/tmp", "LC_ALL=C"};
  return MustRunLong(Concat(Concat(Entry(), plain), argv));
}

bool DebianRoot::Succeeds(const Argv& argv) const { return Run(Concat(Entry(), argv)).exit_code == 0; }

std::string DebianRoot::Apt(const Argv& arguments) const {
  return Do(Concat({"apt-get", "--yes", "--no-install-recommends"}, arguments));
}

std::string DebianRoot::Install(const std::string& deb) const {
  MustRun({"cp", deb, folder_.Path("package.deb")});
  return Apt({"install", "/package.deb"});
}

void DebianRoot::Boot(const std::string& shared_folder) {
  if (!system_) Apt({"install", "systemd", "dbus"});
  system_.emplace(Argv{SourcePath("tests/support/debian_root/boot-root"), folder_.Path(), shared_folder});
  const auto child = [](const std::string& parent, const char* name) {
    return std::string(Trim(Run({"pgrep", "--parent", parent, "--exact", name}).out));
  };
  const bool booted = Eventually([&] {
    pid_ = child(child(std::to_string(system_->Pid()), "systemd-nspawn"), "systemd");
    return !pid_.empty() && Succeeds({"systemctl", "is-active", "multi-user.target"});
  });
  if (!booted) throw std::runtime_error("systemd did not boot:\n" + system_->Output());
}

}  // namespace edgejobs::test
