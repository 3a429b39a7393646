// Slots, absent nodes, deletion and restarts.
#include <algorithm>

#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

using Rollout = EndToEnd;

TEST_F(Rollout, NoMoreNodesWorkAtOnceThanTheConcurrency) {
  Registry& registry = StalledRegistry();
  const MqttObserver observer(stack_);
  Apply(PrePull("pair", {registry.Image()}).On(kAllNodes).With("concurrency", 2));
  registry.AwaitPulls(2);
  EXPECT_EQ(NodeStates(StatusOf(stack_, "pair")),
            (StringMap{{"edge-1", "InProgress"}, {"edge-2", "InProgress"}, {"edge-3", "Pending/Queued"}}));
  registry.Pass();
  AwaitPhase("pair", "Completed");

  observer.CatchUp();
  std::set<std::string> tasked;
  std::set<std::string> finished;
  for (const SeenMessage& message : observer.Messages("/pair")) {
    const Json body = message.Body();
    if (body["type"].String() == "task") tasked.insert(body["node"].String());
    if (body["phase"].String() == "Successful") finished.insert(body["node"].String());
    EXPECT_LE(tasked.size() - finished.size(), 2);
  }
  EXPECT_EQ(finished.size(), 3);
}

TEST_F(Rollout, AnOfflineNodeHoldsNoSlotAndRunsWhenItReturns) {
  Stop("edge-1");
  Apply(PrePull("patient", {Image()}).On(kAllNodes));
  const Json waiting = AwaitNode("patient", "edge-3", "Successful");
  EXPECT_EQ(StateOf(NodeOf(waiting, "edge-1")), "Pending/Offline");
  EXPECT_THAT(NodeOf(waiting, "edge-1")["reason"].String(), HasSubstr("offline"));
  Start("edge-1");
  EXPECT_EQ(AwaitPhase("patient", "Completed")["summary"]["progress"].String(), "3/3");
}

TEST_F(Rollout, ANodeThatStaysOfflineEndsUnknown) {
  Kill("edge-2");
  AwaitOnline(stack_, "edge-2", false);
  const Json status = RunTo(
      "Failure", PrePull("hasty", {Image()}).On({"edge-2", "edge-3"}).WithRollout("offlineWaitSeconds", 1));
  EXPECT_EQ(NodeStates(status), (StringMap{{"edge-2", "Unknown/StayedOffline"}, {"edge-3", "Successful"}}));
  EXPECT_THAT(status["reason"].String(), HasSubstr("1/2 nodes failed"));
}

TEST_F(Rollout, StoppingEarlyLeavesTheRestPending) {
  const Json status = RunTo(
      "Failure", PrePull("wary", {Image("demo/missing:v1")}).On(kAllNodes).WithRollout("onFailure", "Stop"));
  EXPECT_EQ(NodeStates(status), (StringMap{{"edge-1", "Failure/ActionFailed"},
                                           {"edge-2", "Pending/Stopped"},
                                           {"edge-3", "Pending/Stopped"}}));
}

TEST_F(Rollout, ARevokedNodeFailsAndFreesItsSlot) {
  AddGuest("stolen");
  Registry& registry = StalledRegistry();
  Apply(PrePull("revoke", {registry.Image()}).On({"stolen", "edge-2"}).With("failureTolerate", "50%"));
  registry.AwaitPulls(1);
  stack_.MustKubectl({"delete", "edgenode", "stolen"});
  AwaitNode("revoke", "edge-2", "InProgress");
  registry.Pass();
  EXPECT_EQ(NodeStates(AwaitPhase("revoke", "Completed")),
            (StringMap{{"stolen", "Failure/Revoked"}, {"edge-2", "Successful"}}));
  AwaitNoRetainedTask();
}

TEST_F(Rollout, AJobDeletedWhileTheBridgeIsDownIsCancelledWhenItReturns) {
  const Registry& registry = StalledRegistry();
  Apply(PrePull("orphan", {registry.Image()}).On({"edge-1"}));
  registry.AwaitPulls(1);
  Stop("bridge");
  Delete("orphan");
  Start("bridge");
  AwaitNoRetainedTask();
  EXPECT_TRUE(Eventually([&] { return registry.OpenConnections() == 0; }));
}

TEST_F(Rollout, AKilledBridgeResumesFromAStatusWithoutDetail) {
  Registry& registry = NewRegistry();
  RunTo("Completed", PrePull("head-start", {registry.Image()}).On({"edge-1"}));
  registry.Stall();
  Apply(PrePull("resume", {registry.Image()}).On(kAllNodes));
  registry.AwaitPulls(2);
  Kill("bridge");

  const Json before = StatusOf(stack_, "resume");
  ASSERT_EQ(NodeStates(before),
            (StringMap{{"edge-1", "Successful"}, {"edge-2", "InProgress"}, {"edge-3", "Pending/Queued"}}));
  const Json bare = Json::ArrayOf(before["nodeStatus"].Items(), [](JsonView node) {
    return Json::Object({{"nodeName", node["nodeName"]}, {"phase", node["phase"]}});
  });
  stack_.MustKubectl({"patch", kPrePullJobs, "resume", "--subresource=status", "--type=merge", "--patch",
                      Json::Object({{"status", Json::Object({{"nodeStatus", bare}})}}).Dump()});
  registry.Pass();
  ASSERT_TRUE(Eventually([&] { return stack_.HasImage("edge-2", registry.Image()); }));

  const MqttObserver observer(stack_);
  Start("bridge");
  const Json after = AwaitPhase("resume", "Completed");
  EXPECT_EQ(after["summary"]["progress"].String(), "3/3");
  EXPECT_EQ(after["startTime"].String(), before["startTime"].String());
  EXPECT_EQ(NodeOf(after, "edge-2")["actionFlow"].Items().size(), 2);
  EXPECT_EQ(registry.Pulls(), 3);
  AwaitNoRetainedTask();
  observer.CatchUp();
  EXPECT_THAT(observer.OfType("task", "edge-1/tasks/imageprepulljob/resume"), IsEmpty());
}

TEST_F(Rollout, SeveralJobsOnOneNodeAllFinish) {
  constexpr int kJobs = 6;
  constexpr int kParallelPulls = 4;  // The default.
  std::vector<Registry*> registries;
  for (int i = 0; i < kJobs; ++i) {
    registries.push_back(&StalledRegistry());
    Apply(PrePull(fmt::format("crowd-{}", i), {registries.back()->Image()}).On({"edge-1"}));
  }
  for (int i = 0; i < kJobs; ++i) AwaitNode(fmt::format("crowd-{}", i), "edge-1", "InProgress");
  const auto pulling = [&] { return std::ranges::count(registries, 1, &Registry::Pulls); };
  ASSERT_TRUE(Eventually([&] { return pulling() >= kParallelPulls; }));
  EXPECT_EQ(pulling(), kParallelPulls);
  for (Registry* registry : registries) registry->Pass();
  for (int i = 0; i < kJobs; ++i) {
    AwaitPhase(fmt::format("crowd-{}", i), "Completed");
    EXPECT_TRUE(stack_.HasImage("edge-1", registries[i]->Image()));
  }
}

TEST_F(Rollout, ANodeWaitsForAContainerdThatIsDown) {
  const std::string image = NewRegistry().Image();
  Stop("containerd-3");
  Apply(PrePull("early", {image}).On({"edge-3"}));
  AwaitStatus(stack_, "early", "the node's reason", [](JsonView status) {
    return NodeOf(status, "edge-3")["reason"].String().starts_with("waiting for containerd");
  });
  EXPECT_EQ(StateOf(NodeOf(StatusOf(stack_, "early"), "edge-3")), "InProgress");
  Start("containerd-3");
  AwaitPhase("early", "Completed");
  EXPECT_TRUE(stack_.HasImage("edge-3", image));
}

}  // namespace
}  // namespace edgejobs::test
