// The fields of spec.rollout, the time to live, and edits.
#include "common/base/clock.h"
#include "common/base/yaml.h"
#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

Json Yaml(std::string_view text) { return ParseYaml(text).value(); }

class RolloutFields : public EndToEnd {
 protected:
  void Patch(const std::string& job, std::string_view spec) const {
    stack_.MustKubectl(
        {"patch", kPrePullJobs, job, "--type=merge", "-p", Json::Object({{"spec", Yaml(spec)}}).Dump()});
  }

  // Unlike AwaitStatus, this outlasts the end of a run.
  Json Await(const std::string& job, const std::function<bool(JsonView)>& holds) const {
    Json status;
    EXPECT_TRUE(Eventually([&] { return holds(status = StatusOf(stack_, job)); })) << status.Dump();
    return status;
  }

  Json AwaitText(const std::string& job, const char* field, std::string_view text) const {
    return Await(job,
                 [&](JsonView status) { return status[field].String().find(text) != std::string::npos; });
  }

  Json AwaitRun(const std::string& job, int64_t run, std::string_view phase) const {
    return Await(job, [&](JsonView status) {
      return status["run"].Integer() == run && status["phase"].String() == phase;
    });
  }

  // Every test that labels EdgeNodes has a key of its own.
  void Label(const std::string& node, const std::string& label) const {
    stack_.MustKubectl({"label", "--overwrite", "edgenode", node, label});
  }
};

TEST_F(RolloutFields, StagesSoakAndPauseAcrossARestart) {
  Label("edge-2", "ring=canary");
  Apply(PrePull("staged", {Image()})
            .On(kAllNodes)
            .With("concurrency", 3)
            .WithRollout("stages", Yaml("[{labelSelector: {matchLabels: {ring: canary}}, soakSeconds: 3600}, "
                                        "{nodes: 30%, pause: true}]")));
  const Json soaking = AwaitText("staged", "reason", "waiting for stage 1 to soak");
  EXPECT_EQ(NodeStates(soaking), (StringMap{{"edge-1", "Pending/LaterStage"},
                                            {"edge-2", "Successful"},
                                            {"edge-3", "Pending/LaterStage"}}));
  EXPECT_EQ(ParseTime(soaking["waitingUntil"].String()),
            ParseTime(soaking["rollout"]["soakStartTime"].String()).value() + 1h);

  Kill("bridge");
  Start("bridge");
  Patch("staged",
        "rollout: {stages: [{labelSelector: {matchLabels: {ring: canary}}, soakSeconds: 1}, {nodes: 30%, "
        "pause: true}]}");
  const Json paused = AwaitText("staged", "reason", "stage 2 has passed");
  EXPECT_EQ(paused["summary"]["progress"].String(), "2/3");
  stack_.MustKubectl({"edgejobs", "resume", "staged"});
  EXPECT_EQ(AwaitPhase("staged", "Completed")["summary"]["progress"].String(), "3/3");
}

TEST_F(RolloutFields, AFailedCanaryStopsTheJobAndARetryPassesIt) {
  Registry& registry = NewRegistry();
  registry.Refuse();
  const Json stopped = RunTo("Failure", PrePull("canary", {registry.Image()})
                                            .On(kAllNodes)
                                            .With("concurrency", 3)
                                            .WithRollout("stages", Yaml("[{nodes: 1}]")));
  EXPECT_THAT(stopped["reason"].String(), HasSubstr("in stage 1, 1/1 nodes failed"));
  EXPECT_EQ(stopped["summary"]["pending"].Integer(), 2);

  registry.Pass();
  stack_.MustKubectl({"edgejobs", "retry", "ippj/canary"});
  EXPECT_EQ(AwaitRun("canary", 2, "Completed")["summary"]["progress"].String(), "3/3");
}

TEST_F(RolloutFields, OnFailurePauseWaitsForAResumeAndARetryKeepsTheSuccesses) {
  Registry& registry = NewRegistry();
  registry.Refuse();
  Apply(PrePull("careful", {registry.Image()}).On({"edge-1", "edge-2"}).WithRollout("onFailure", "Pause"));
  EXPECT_EQ(NodeStates(AwaitText("careful", "reason", "paused: 1/2 nodes failed")),
            (StringMap{{"edge-1", "Failure/ActionFailed"}, {"edge-2", "Pending/Paused"}}));
  registry.Pass();
  stack_.MustKubectl({"edgejobs", "resume", "careful"});
  EXPECT_EQ(StateOf(NodeOf(AwaitPhase("careful", "Failure"), "edge-2")), "Successful");

  AwaitNoRetainedTask();
  const MqttObserver observer(stack_);
  Patch("careful", "{imagePrePullTemplate: {nodeNames: [edge-1, edge-2, edge-3]}, rollout: {retry: 1}}");
  EXPECT_EQ(AwaitRun("careful", 2, "Completed")["summary"]["progress"].String(), "3/3");
  observer.CatchUp();
  EXPECT_THAT(observer.OfType("task", "/edge-2/"), IsEmpty());
}

TEST_F(RolloutFields, PausedLetsARunningNodeFinishAndStartsNoOther) {
  Registry& registry = StalledRegistry();
  Apply(PrePull("halted", {registry.Image()}).On({"edge-1", "edge-2"}));
  registry.AwaitPulls(1);
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "resume", "halted"}).err, HasSubstr("it is not paused"));
  stack_.MustKubectl({"edgejobs", "pause", "halted"});
  AwaitNode("halted", "edge-2", "Pending/Paused");
  registry.Pass();
  EXPECT_EQ(StateOf(NodeOf(AwaitNode("halted", "edge-1", "Successful"), "edge-2")), "Pending/Paused");
  stack_.MustKubectl({"edgejobs", "resume", "halted"});
  AwaitPhase("halted", "Completed");
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "pause", "halted"}).err, HasSubstr("it has ended"));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "pause", "typo"}).err, HasSubstr("there is no job typo"));
}

TEST_F(RolloutFields, APrePullStartsOnlyInsideItsWindow) {
  const WallTime now = std::chrono::floor<std::chrono::minutes>(ReadClocks().wall);
  const auto in_tokyo = [&](Duration later) { return FormatTime(now + later + 9h).substr(11, 5); };
  Apply(PrePull("nightly", {Image()})
            .On({"edge-1"})
            .WithRollout("window", Json::Object({{"startTime", in_tokyo(2h)},
                                                 {"endTime", in_tokyo(3h)},
                                                 {"timeZone", "Asia/Tokyo"}})));
  const Json waiting = AwaitNode("nightly", "edge-1", "Pending/OutsideWindow");
  EXPECT_EQ(waiting["waitingUntil"].String(), FormatTime(now + 2h));
  Patch("nightly", fmt::format("rollout: {{window: {{startTime: '{}'}}}}", in_tokyo(-1h)));
  AwaitPhase("nightly", "Completed");
}

TEST_F(RolloutFields, PerGroupLimitsEachSiteAndAnEditTakesEffectAtOnce) {
  Label("edge-1", "uplink=north");
  Label("edge-2", "uplink=north");
  Label("edge-3", "uplink=south");
  Registry& registry = StalledRegistry();
  Apply(PrePull("sites", {registry.Image()})
            .On(kAllNodes)
            .With("concurrency", 3)
            .WithRollout("perGroup", Yaml("{labelKey: uplink, concurrency: 1}")));
  registry.AwaitPulls(2);
  EXPECT_EQ(NodeStates(StatusOf(stack_, "sites")),
            (StringMap{{"edge-1", "InProgress"}, {"edge-2", "Pending/Queued"}, {"edge-3", "InProgress"}}));
  Patch("sites", "rollout: {perGroup: {concurrency: 2}}");
  registry.AwaitPulls(3);
  Patch("sites", "imagePrePullTemplate: {timeoutSeconds: 1, failureTolerate: '1'}");
  EXPECT_EQ(AwaitPhase("sites", "Completed")["summary"]["unknown"].Integer(), 3);
}

TEST_F(RolloutFields, AContinuousJobTakesNodesThatComeToMatchOrReturn) {
  Label("edge-1", "late=yes");
  Label("edge-2", "late=yes");
  Stop("edge-2");
  RunTo("Failure", PrePull("standing", {Image()})
                       .With("labelSelector", Yaml("matchLabels: {late: 'yes'}"))
                       .WithRollout("continuous", true)
                       .WithRollout("offlineWaitSeconds", 1));
  Start("edge-2");
  EXPECT_EQ(AwaitRun("standing", 2, "Completed")["summary"]["progress"].String(), "2/2");
  Label("edge-3", "late=yes");
  EXPECT_EQ(AwaitRun("standing", 3, "Completed")["summary"]["progress"].String(), "3/3");
}

TEST_F(RolloutFields, NoEditIsIgnoredAndTheTimeToLiveDeletesTheJob) {
  Registry& registry = NewRegistry();
  RunTo("Completed", PrePull("in-git", {registry.Image()}).On({"edge-1"}));
  Patch("in-git", "imagePrePullTemplate: {nodeNames: [edge-1, edge-2]}");
  EXPECT_EQ(AwaitText("in-git", "unappliedEdit", "raise spec.rollout.retry")["summary"]["total"].Integer(),
            1);

  const std::string newer = registry.Image("demo/app:v2");
  Patch("in-git", fmt::format("imagePrePullTemplate: {{images: ['{}']}}", newer));
  stack_.MustKubectl({"wait", "--for=condition=Complete", "--timeout=90s", "imageprepulljob/in-git"});
  EXPECT_TRUE(stack_.HasImage("edge-1", newer) && stack_.HasImage("edge-2", newer));
  EXPECT_FALSE(StatusOf(stack_, "in-git")["unappliedEdit"].Exists());

  Patch("in-git", "ttlSecondsAfterFinished: 1");
  EXPECT_TRUE(Eventually([&] { return !stack_.Get(kPrePullJobs, "in-git").View().Exists(); }));
}

TEST_F(RolloutFields, ABadValueFailsTheJobByName) {
  const Json status =
      RunTo("Failure",
            PrePull("zoned", {Image()}).On({"edge-1"}).WithRollout("window", Yaml("timeZone: Mars/Olympus")));
  EXPECT_THAT(status["reason"].String(), HasSubstr(R"(rollout.window.timeZone is "Mars/Olympus")"));
  Patch("zoned", "rollout: {window: null}");
  AwaitRun("zoned", 1, "Completed");
}

}  // namespace
}  // namespace edgejobs::test
