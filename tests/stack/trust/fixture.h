#pragma once

#include <gmock/gmock.h>

#include <memory>

#include "broker-bridge/pki/fleet.h"
#include "common/base/files.h"
#include "common/enroll/join_file.h"
#include "tests/support/agent_command.h"
#include "tests/support/fresh_logs.h"
#include "tests/support/jobs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/strings.h"

namespace edgejobs::test {

// All tests share one stack. Each enrolls nodes of its own, which use edge-1's containerd.
class FleetTest : public testing::Test {
 protected:
  static const Stack& Shared() {
    static const Stack stack;
    return stack;
  }

  std::string JoinPath(const std::string& node) const { return files_.Path(node + ".join"); }

  std::string Plugin(const Argv& arguments) const {
    return stack_.MustKubectl(Concat({"edgejobs"}, arguments));
  }

  JoinFile Enroll(const std::string& node, const Argv& flags = {}) const {
    Plugin(Concat({"enroll", node, "--output", JoinPath(node)}, flags));
    return Must(ReadJoinFileWithKeys(JoinPath(node), /*state_directory=*/""));
  }

  // `device` names the state folder, if it is not the node's name.
  std::unique_ptr<Process> StartAgent(const std::string& node, const std::string& interval = "60s",
                                      const std::string& device = "") const {
    const Argv command = AgentCommand(stack_, JoinPath(node), files_.Path(device.empty() ? node : device));
    return std::make_unique<Process>(Concat(command, {"--presence-interval", interval}));
  }

  Json NodeStatus(const std::string& node) const { return stack_.Get("edgenode", node)["status"]; }
  PrivateKey SigningKey() const { return Must(pki::LoadFleet(fleet_dir_)).signing_keys.back(); }
  std::string DemoImage() const { return stack_.Env("REGISTRY") + "/demo/app:v1"; }

  void RunJob(const std::string& job, const std::string& node) const {
    stack_.Apply(PrePull(job, {DemoImage()}).On({node}).Manifest());
    AwaitPhase(stack_, job, "Completed");
  }

  // What the bridge has logged during this test.
  std::string BridgeLog() const { return logs_.Of("bridge"); }
  [[nodiscard]] bool BridgeLogs(std::string_view text) const { return logs_.EventuallyShow("bridge", text); }

  void RestartBridge() const {
    stack_.Stop("bridge");
    const size_t connects = Occurrences(BridgeLog(), "connected to the broker");
    stack_.Start("bridge");
    ASSERT_TRUE(logs_.EventuallyShow("bridge", "connected to the broker", connects + 1));
  }

  const Stack& stack_ = Shared();
  const std::string fleet_dir_ = stack_.Env("EDGEJOBS_FLEET_DIR");
  const FreshLogs logs_{stack_};
  TempDir files_;
};

}  // namespace edgejobs::test
