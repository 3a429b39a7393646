#pragma once

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {

// Runs kubectl-edgejobs with a fleet folder of the test's own, and never on the user's cluster.
class PluginTest : public testing::Test {
 protected:
  Outcome Plugin(const Argv& arguments) const {
    return test::Run(
        Concat({ProgramPath("kubectl-edgejobs")}, arguments), {},
        {{"EDGEJOBS_FLEET_DIR", fleet_dir_}, {"KUBECONFIG", kubeconfig_}, {"KUBERNETES_SERVICE_HOST", ""}});
  }

  std::string InFleet(std::string_view name) const { return fmt::format("{}/{}", fleet_dir_, name); }

  static mode_t ModeOf(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? status.st_mode & ACCESSPERMS : 0;
  }

  TempDir folder_;
  std::string fleet_dir_ = folder_.Path("my fleet");
  std::string kubeconfig_ = folder_.Write("no cluster", "");
};

inline testing::AssertionResult Succeeded(const Outcome& outcome) {
  return testing::AssertionResult(outcome.exit_code == 0) << outcome.err;
}

inline testing::AssertionResult Refused(const Outcome& outcome, int exit_code, std::string_view cause) {
  return testing::AssertionResult(outcome.exit_code == exit_code &&
                                  outcome.err.find(cause) != std::string::npos)
         << "exit code " << outcome.exit_code << ": " << outcome.err;
}

}  // namespace edgejobs::test
