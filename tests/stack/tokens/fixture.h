#pragma once

#include <gmock/gmock.h>

#include <memory>

#include "common/base/files.h"
#include "tests/support/agent_command.h"
#include "tests/support/jobs.h"
#include "tests/support/must.h"
#include "tests/support/strings.h"

namespace edgejobs::test {

// Devices that start from copies of one folder, and use edge-1's containerd.
class ImagedDevices : public testing::Test {
 protected:
  explicit ImagedDevices(const Stack& stack) : stack_(stack) {}

  std::string Plugin(const Argv& arguments, int exit_code = 0) const {
    const Outcome outcome = stack_.Kubectl(Concat({"edgejobs"}, arguments));
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }

  // The folder of that name then has the token.
  void MakeImage(const std::string& token, const Argv& flags = {}) const {
    Must(MakeDirectory(files_.Path(token), 0700));
    Plugin(Concat({"token", "create", token, "--output", files_.Path(token + "/join.yaml")}, flags));
  }

  // `device` names its folder, which is made from the image if it is new.
  std::unique_ptr<Process> Boot(const std::string& token, const std::string& node,
                                std::string device = "") const {
    device = files_.Path(device.empty() ? node : device);
    if (!Exists(device)) MustRun({"cp", "--archive", files_.Path(token), device});
    Argv command = Concat({ProgramPath("edgejobs-launcher"), device + "/slots"},
                          AgentCommand(stack_, device + "/join.yaml", device + "/state"));
    if (Exists(device + "/config.yaml")) command.push_back("--config=" + device + "/config.yaml");
    return std::make_unique<Process>(Concat(command, {"--node-name", node}),
                                     ProcessOptions{.environment = {{"DEVICE", device}}});
  }

  int64_t Uses(const std::string& token) const {
    return stack_.Get("enrollmenttoken", token)["status"]["used"].Integer();
  }
  std::vector<std::string> Requests() const {
    return Words(stack_.MustKubectl({"get", "enrollmentrequests", "--output=jsonpath={..metadata.name}"}));
  }
  [[nodiscard]] bool HasRequests(size_t count) const {
    return Eventually([&] { return Requests().size() == count; });
  }

  const Stack& stack_;
  const TempDir files_;
};

}  // namespace edgejobs::test
