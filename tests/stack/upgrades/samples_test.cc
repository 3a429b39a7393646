// KubeEdge's own sample manifests, with the v1alpha1 feature gate off and on.

#include "tests/stack/upgrades/fixture.h"
#include "tests/support/kubeedge_fixture.h"

namespace edgejobs::test {
namespace {

// "state event action".
std::string RecordOf(JsonView record) {
  return std::string(
      Trim(Join({record["state"].String(), record["event"].String(), record["action"].String()}, " ")));
}

class Samples : public Changes, public testing::WithParamInterface<bool> {
 protected:
  static bool Gate() { return GetParam(); }

  void SetUp() override {
    if (KubeEdgeFixture("").empty()) GTEST_SKIP() << kNoFixtures;
    if (!Gate()) return;
    rig_.Append("bridge", "parts/bridge.argv", "--feature-gates=disableNodeTaskV1alpha2=true");
    rig_.Start("bridge");
  }

  static std::string Sample(const std::string& file) {
    return Must(ReadFile(KubeEdgeFixture("samples/" + file)));
  }

  // Waits for the job to succeed, and reads its status as a v1alpha1 client does.
  Json AwaitSuccess(const std::string& job) const {
    AwaitPhase(stack_, job, "Completed");
    Json status = Must(Json::Parse(
        stack_.MustKubectl({"get", "--raw", "/apis/operations.kubeedge.io/v1alpha1/" + job})))["status"];
    EXPECT_EQ(status["state"].String(), "Successful");
    EXPECT_EQ(status["time"].Exists(), Gate());
    return status;
  }
};

TEST_P(Samples, ThePrePullRuns) {
  const std::string image = stack_.PushImage(Gate() ? "gated/busybox:latest" : "busybox:latest");
  stack_.Apply(
      Replaced(Replaced(Sample("imageprepulljob.yaml"), "busybox:latest", image), "edgenode1", "edge-1"));
  const Json status = AwaitSuccess("imageprepulljobs/imageprepull-example");
  EXPECT_EQ(status["status"].Items().size(), Gate() ? 1 : 0);
  if (!Gate()) return;
  EXPECT_EQ(RecordOf(status), "Successful Pull Success");
  const JsonView item = status["status"].At(0);
  EXPECT_EQ(item["nodeStatus"]["nodeName"].String(), "edge-1");
  EXPECT_EQ(RecordOf(item["nodeStatus"]), "Successful Pull Success");
  EXPECT_EQ(item["imageStatus"].At(0).Dump(),
            Json(StringMap{{"image", image}, {"state", "Successful"}}).Dump());
}

// The sample names no target, so it upgrades the agents themselves, two at a time.
TEST_P(Samples, TheUpgradeRunsAndTheGateKeepsItInLockstep) {
  PushAgent("v1.16.0");
  stack_.Apply(Replaced(Sample("nodeupgradejob.yaml"), "spec:\n",
                        fmt::format("spec:\n  image: {}\n", Repository("edge/agent"))));
  const Json status = AwaitSuccess("nodeupgradejobs/upgrade-example");
  EXPECT_EQ(RecordOf(status), Gate() ? "Successful Upgrade Success" : "Successful");
  for (const std::string& node : kNodes) {
    EXPECT_EQ(FlowOf(NodeOf(status, node)), kUpgraded);
    EXPECT_EQ(RecordOf(NodeOf(status, node)), Gate() ? "Successful Upgrade Success" : "");
    ExpectAgentVersion(node, "v1.16.0");
  }

  // In lockstep, the broker carries every node's report of one action before any report of the next.
  std::vector<int> stages;
  std::set<std::pair<std::string, std::string>> seen;
  const std::map<std::string, int> stage_of{{"Check", 0}, {"BackUp", 1}, {"Upgrade", 2}};
  for (const SeenMessage& message : rig_.Observer().Recent()) {
    const Json body = message.Body();
    for (const JsonView done : body["actionFlow"].Items()) {
      const std::string action = done["action"].String();
      if (stage_of.contains(action) && seen.emplace(body["node"].String(), action).second)
        stages.push_back(stage_of.at(action));
    }
  }
  EXPECT_EQ(stages.size(), 9);
  EXPECT_EQ(std::ranges::is_sorted(stages), Gate()) << testing::PrintToString(stages);
}

INSTANTIATE_TEST_SUITE_P(, Samples, testing::Bool(),
                         [](const auto& test) { return test.param ? "GateOn" : "GateOff"; });

}  // namespace
}  // namespace edgejobs::test
