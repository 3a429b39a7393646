#pragma once

#include <optional>
#include <string>

#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {

// As MustRun, for a step that may take hours. It returns both outputs.
std::string MustRunLong(const Argv& argv);

// A new root file system with only the packages that every Debian system has.
class DebianRoot {
 public:
  // By default, of this machine's own release.
  explicit DebianRoot(std::string suite = OwnSuite());
  ~DebianRoot();

  const std::string& Suite() const { return suite_; }
  const TempDir& Files() const { return folder_; }
  // What goes before a command that is to run inside.
  Argv Entry() const;
  std::string Do(const Argv& argv) const;
  bool Succeeds(const Argv& argv) const;
  std::string Apt(const Argv& arguments) const;
  std::string Install(const std::string& deb) const;

  // Boots systemd in it, which sees `shared_folder` at its own path.
  void Boot(const std::string& shared_folder);
  // Whether it has shut down, which is also how a reboot ends here. Boot then goes on.
  bool IsDown() { return !system_->IsRunning(); }

 private:
  static std::string OwnSuite();

  const std::string suite_;
  TempDir folder_;
  std::optional<Process> system_;
  std::string pid_;
};

}  // namespace edgejobs::test
