// Nodes and registries that are slow or silent, and results that come late.
#include <algorithm>

#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

class SlowPulls : public EndToEnd {
 protected:
  void ExpectPullCancelledAndNextJobRuns(const Registry& registry) const {
    EXPECT_TRUE(Eventually([&] { return registry.OpenConnections() == 0; }));
    AwaitNoRetainedTask();
    RunTo("Completed", PrePull("next", {Image("demo/sidecar:v1")}).On({"edge-1"}));
    EXPECT_FALSE(stack_.HasImage("edge-1", registry.Image()));
  }
};

TEST_F(SlowPulls, OneSilentNodeDoesNotStallTheJob) {
  Registry& registry = StalledRegistry();
  Apply(PrePull("dock", {registry.Image()})
            .On(kAllNodes)
            .With("timeoutSeconds", 5)
            .With("failureTolerate", "0.34"));
  registry.AwaitPulls(1);
  Freeze("edge-1");
  registry.Pass();
  const Json status = AwaitPhase("dock", "Completed");
  EXPECT_EQ(NodeStates(status),
            (StringMap{{"edge-1", "Unknown/TimedOut"}, {"edge-2", "Successful"}, {"edge-3", "Successful"}}));
  EXPECT_THAT(NodeOf(status, "edge-1")["reason"].String(), HasSubstr("timed out"));
  AwaitNoRetainedTask();
}

TEST_F(SlowPulls, AnOldReportDoesNotTouchAJobOfTheSameName) {
  const MqttObserver observer(stack_);
  Registry& old_registry = StalledRegistry();
  Proxy& link = ProxyBrokerOf("edge-1");
  Apply(PrePull("warm-cache", {old_registry.Image()}).On({"edge-1"}));
  old_registry.AwaitPulls(1);
  const std::string old_uid = stack_.Get(kPrePullJobs, "warm-cache")["metadata"]["uid"].String();
  // The node can still report, but hears neither the cancel nor the new task.
  link.Stall();
  Delete("warm-cache");

  Registry& new_registry = StalledRegistry();
  const std::string image = new_registry.Image("demo/app:v2");
  Apply(PrePull("warm-cache", {image}).On({"edge-1", "edge-2"}));
  AwaitNode("warm-cache", "edge-1", "InProgress");
  old_registry.Pass();
  ASSERT_TRUE(Eventually([&] {
    return std::ranges::any_of(observer.OfType("close", "/warm-cache"), [&](const SeenMessage& close) {
      return close.Body()["uid"].String() == old_uid;
    });
  }));
  EXPECT_EQ(NodeStates(StatusOf(stack_, "warm-cache")),
            (StringMap{{"edge-1", "InProgress"}, {"edge-2", "Pending/Queued"}}));
  EXPECT_THAT(RetainedTopics(stack_, "edgejobs/v1/nodes/+/tasks/+/warm-cache"),
              ElementsAre(HasSubstr("edge-1")));

  link.Pass();
  new_registry.Pass();
  const Json status = AwaitPhase("warm-cache", "Completed");
  for (const char* node : {"edge-1", "edge-2"}) {
    EXPECT_EQ(NodeOf(status, node)["imageStatus"].At(0)["image"].String(), image);
    EXPECT_TRUE(stack_.HasImage(node, image));
  }
}

TEST_F(SlowPulls, ZeroRetriesIsOneAttempt) {
  std::vector<Registry*> registries;
  for (int retries = 0; retries <= 2; ++retries) {
    Registry& registry = *registries.emplace_back(&NewRegistry());
    registry.FailNext(2, 503, "/manifests/");
    PrePull job(fmt::format("retries-{}", retries), {registry.Image()});
    if (retries > 0) job.With("retryTimes", retries);
    Apply(job.On({kAllNodes[retries]}));
  }
  for (int retries = 0; retries <= 2; ++retries) {
    AwaitPhase(fmt::format("retries-{}", retries), retries == 2 ? "Completed" : "Failure");
    EXPECT_EQ(registries[retries]->Pulls(), retries + 1);
  }
}

TEST_F(SlowPulls, ALateSuccessReplacesTheTimeoutAndFreesNoSecondSlot) {
  Registry& registry = StalledRegistry();
  Proxy& link = ProxyBrokerOf("edge-2");
  // The others stay away for now, so that the short timeout cannot reach them.
  Stop("edge-1");
  Stop("edge-3");
  PrePull job("barge", {registry.Image()});
  Apply(job.On(kAllNodes).With("failureTolerate", "0").WithRollout("offlineWaitSeconds", 600));
  registry.AwaitPulls(1);
  link.Stall();  // The node does not hear the cancel.
  Apply(job.With("timeoutSeconds", 1));
  AwaitNode("barge", "edge-2", "Unknown/TimedOut");
  Apply(job.With("timeoutSeconds", 600));

  Start("edge-1");
  registry.AwaitPulls(2);
  Freeze("edge-1");
  Start("edge-3");
  registry.Pass();
  const Json late = AwaitNode("barge", "edge-2", "Successful");
  EXPECT_FALSE(NodeOf(late, "edge-2")["reason"].Exists());
  EXPECT_EQ(late["summary"]["failed"].Integer(), 0);
  EXPECT_EQ(NodeStates(late),
            (StringMap{{"edge-1", "InProgress"}, {"edge-2", "Successful"}, {"edge-3", "Pending/Queued"}}));
  Thaw("edge-1");
  EXPECT_EQ(AwaitPhase("barge", "Completed")["summary"]["progress"].String(), "3/3");
}

TEST_F(SlowPulls, ASlowThirdAttemptIsNotCutShort) {
  constexpr size_t kLayerBytes = size_t{512} << 10;
  stack_.PushImage("slow:v1", kLayerBytes);
  Registry& registry = NewRegistry();
  registry.FailNext(2, 503, "/manifests/");
  registry.Trickle(kLayerBytes / 3);
  RunTo("Completed", PrePull("slow", {registry.Image("slow:v1")})
                         .On({"edge-1"})
                         .With("timeoutSeconds", 60)
                         .With("retryTimes", 2));
  EXPECT_EQ(registry.Pulls(), 3);
}

TEST_F(SlowPulls, ATimeoutCancelsAPullThatNeverEnds) {
  const Registry& registry = StalledRegistry();
  PrePull job("hang", {registry.Image()});
  Apply(job.On({"edge-1"}));
  registry.AwaitPulls(1);
  RunTo("Failure", job.With("timeoutSeconds", 1));
  ExpectPullCancelledAndNextJobRuns(registry);
  EXPECT_EQ(NodeStates(StatusOf(stack_, "hang")), (StringMap{{"edge-1", "Unknown/TimedOut"}}));
}

TEST_F(SlowPulls, DeletionCancelsAPullThatNeverEnds) {
  const Registry& registry = StalledRegistry();
  Apply(PrePull("hang", {registry.Image()}).On(kAllNodes));
  registry.AwaitPulls(1);
  EXPECT_FALSE(stack_.Get(kPrePullJobs, "hang")["metadata"]["finalizers"].Exists());
  Delete("hang");
  ExpectPullCancelledAndNextJobRuns(registry);
  EXPECT_EQ(registry.Pulls(), 1);
}

}  // namespace
}  // namespace edgejobs::test
