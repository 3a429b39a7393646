// Restored clusters, replaced devices and late nodes. It has a stack of its own, since etcd goes back in
// time.

#include <gmock/gmock.h>

#include "tests/support/changes.h"
#include "tests/support/eventually.h"
#include "tests/support/fresh_logs.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Restores : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* node : {"edge-1", "edge-2"}) AwaitOnline(stack_, node);
  }

  void TearDown() override {
    if (HasFailure()) logs_.Print({"bridge", "edge-1", "edge-2"});
    stack_.MustKubectl({"delete", "edgejobs", "--all"});
    stack_.Start("edge-2");
    first_.Reset();
    second_.Reset();
  }

  // Unlike AwaitStatus, this waits on past the end of an earlier run.
  Json Await(const std::string& job, const std::function<bool(JsonView)>& holds) const {
    Json status;
    if (Eventually([&] { return holds(status = StatusOf(stack_, job)); })) return status;
    throw std::runtime_error(fmt::format("{} is stuck at {}", job, status.Dump()));
  }

  Json AwaitEndOfRun(const std::string& job, int64_t run) const {
    return Await(job, [&](JsonView status) {
      return status["run"].Integer() >= run && status["completionTime"].Exists();
    });
  }

  Json AwaitRestored(const std::string& job) const {
    const std::string uid = stack_.MustKubectl({"get", job, "-o", "jsonpath={.metadata.uid}"});
    return Await(job, [&](JsonView status) {
      return status["restored"].Bool() && status["identity"].String().ends_with(uid);
    });
  }

  template <typename Job>
  Json Finish(const Job& job, int64_t run = 1) const {
    stack_.Apply(job.Manifest());
    return AwaitEndOfRun(job.Ref(), run);
  }

  // A job for both nodes that completes without the second if that is off.
  static ChangeJob OnBoth(ChangeJob job) {
    return job.On({"edge-1", "edge-2"}).With("failureTolerate", "0.5").WithRollout("offlineWaitSeconds", 2);
  }

  void PatchStatus(const std::string& job, const Json& status) const {
    stack_.MustKubectl({"patch", job, "--subresource=status", "--type=merge", "--patch",
                        Json::Object({{"status", status}}).Dump()});
  }

  std::string Plugin(Argv arguments) const {
    arguments.insert(arguments.begin(), "edgejobs");
    return stack_.MustKubectl(arguments);
  }

  void TurnOffSecond() const {
    stack_.Stop("edge-2");
    AwaitOnline(stack_, "edge-2", /*online=*/false);
  }

  void ReplaceSecond() const { second_.ReplaceDevice(); }

  const Stack& stack_ = SharedStack();
  const Demo first_{stack_, "edge-1"};
  const Demo second_{stack_, "edge-2"};

 private:
  static const Stack& SharedStack() {
    static const Stack stack({.nodes = 2});
    return stack;
  }

  const FreshLogs logs_{stack_};
};

TEST_F(Restores, RestoredJobsChangeNoDeviceUntilOneIsRetried) {
  // By name, the older would run last.
  const ChangeJob older = ChangeJob::Update("z-old", {{"greeting", "old"}}).On({"edge-1"});
  const ChangeJob newer = ChangeJob::Update("a-new", {{"greeting", "new"}}).On({"edge-1"});
  const Json older_status = Finish(older);
  Finish(newer);
  const std::string backup = stack_.MustKubectl({"get", "edgejobs", "-o", "yaml"});
  stack_.MustKubectl({"delete", "edgejobs", "--all"});
  stack_.Apply(backup);

  for (const ChangeJob& job : {older, newer}) {
    const Json status = AwaitRestored(job.Ref());
    EXPECT_EQ(status["conditions"].At(0)["reason"].String(), "Restored");
    EXPECT_THAT(status["reason"].String(), HasSubstr("kubectl edgejobs retry " + job.Name()));
  }
  EXPECT_TRUE(Eventually([&] {
    return stack_
        .MustKubectl(
            {"get", "events", "--field-selector", "reason=Restored,involvedObject.name=z-old", "-o", "name"})
        .starts_with("event/");
  }));
  // As Velero does, for the kinds whose status it is told to restore.
  PatchStatus(older.Ref(), older_status);
  EXPECT_EQ(AwaitRestored(older.Ref())["phase"].String(), "Completed");
  EXPECT_THAT(Plugin({"status", "z-old"}), HasSubstr("restored from a backup"));
  stack_.Kill("bridge");
  stack_.Start("bridge");

  // A change that began now would have to wait for any of those.
  Finish(ChangeJob::Update("probe", {{"greeting", "new"}}).On({"edge-1"}));
  EXPECT_THAT(first_.Config(), HasSubstr("greeting: new"));
  EXPECT_EQ(first_.Starts().size(), 3);

  Finish(ChangeJob::Update("other", {{"greeting", "other"}}).On({"edge-1"}));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "retry", "z-old"}).err,
              HasSubstr("successes come from a restored backup"));
  EXPECT_TRUE(StatusOf(stack_, older.Ref())["restored"].Bool());
  EXPECT_THAT(first_.Config(), HasSubstr("greeting: other"));
  Plugin({"retry", "a-new", "--wait"});
  EXPECT_THAT(first_.Config(), HasSubstr("greeting: new"));
  EXPECT_FALSE(StatusOf(stack_, newer.Ref())["restored"].Bool());
}

TEST_F(Restores, ACopyUnderANewNameIsANewJob) {
  Finish(ChangeJob::Update("original", {{"greeting", "copied"}}).On({"edge-1"}));
  const std::string saved = stack_.Get(kConfigJobs, "original").Dump();
  stack_.Apply(MustRun({"jq", R"(.metadata.name = "copy" | .spec.nodeNames = ["edge-2"])"}, saved));
  EXPECT_EQ(AwaitEndOfRun("configupdatejobs/copy", 1)["phase"].String(), "Completed");
  EXPECT_THAT(second_.Config(), HasSubstr("greeting: copied"));
  const Json copy = stack_.Get(kConfigJobs, "copy");
  EXPECT_EQ(copy["metadata"]["annotations"]["edgejobs.io/identity"].String(),
            "copy/" + copy["metadata"]["uid"].String());
}

TEST_F(Restores, ARunWhoseNumberComesAgainAfterAnEtcdRestoreIsReallyRun) {
  const auto pull = [](const std::string& image) { return PrePull("warm", {image}).On({"edge-1"}); };
  Finish(pull(stack_.PushImage("first:v1")));
  stack_.CopyWhileEtcdIsDown("etcd", "etcd-snapshot");
  Finish(pull(stack_.PushImage("second:v1")), 2);
  stack_.CopyWhileEtcdIsDown("etcd-snapshot", "etcd");
  ASSERT_EQ(StatusOf(stack_, "warm")["run"].Integer(), 1);

  const std::string third = stack_.PushImage("third:v1");
  const Json status = Finish(pull(third), 2);
  EXPECT_EQ(status["run"].Integer(), 2);
  EXPECT_EQ(status["phase"].String(), "Completed");
  EXPECT_TRUE(stack_.HasImage("edge-1", third));
}

TEST_F(Restores, AReplacedDeviceGetsAContinuousUpgradeAndARetriedChange) {
  const ChangeJob upgrade = ChangeJob::Upgrade("up", "v2.0.0").On({"edge-2"}).WithRollout("continuous", true);
  Finish(upgrade);
  Finish(ChangeJob::Update("greet", {{"greeting", "again"}}).On({"edge-2"}));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "retry", "greet"}).err, HasSubstr("nothing to retry"));

  ReplaceSecond();
  EXPECT_EQ(AwaitEndOfRun(upgrade.Ref(), 2)["phase"].String(), "Completed");
  EXPECT_THAT(second_.Starts(), ElementsAre("v1.0.0", "v2.0.0"));
  Plugin({"retry", "greet", "--wait"});
  EXPECT_THAT(second_.Config(), HasSubstr("greeting: again"));
}

TEST_F(Restores, ANewerCopyOfTheNodesBringsBackAReplacementThatEtcdForgot) {
  stack_.CopyWhileEtcdIsDown("etcd", "etcd-snapshot");
  ReplaceSecond();
  const std::string nodes = stack_.Path("nodes.yaml");
  Must(ReplaceFile(nodes, stack_.MustKubectl({"get", "revocations,edgenodes", "-o", "yaml"}), kPublicFile));
  stack_.Stop("bridge");
  stack_.CopyWhileEtcdIsDown("etcd-snapshot", "etcd");
  stack_.MustKubectl({"replace", "--force", "-f", nodes});
  stack_.Start("bridge");
  EXPECT_EQ(NodeStates(Finish(ChangeJob::Update("heard", {{"greeting", "back"}}).On({"edge-1", "edge-2"}))),
            (StringMap{{"edge-1", "Successful"}, {"edge-2", "Successful"}}));
}

TEST_F(Restores, AJobThatNamesARevokedNodeSaysSo) {
  Plugin({"revoke", "edge-2"});
  ASSERT_TRUE(Eventually([&] { return stack_.Get("edgenode", "edge-2")["status"]["revoked"].Bool(); }));
  const auto pull = [&](const std::string& name) {
    return NodeStates(
        Finish(PrePull(name, {stack_.Env("REGISTRY") + "/demo/app:v1"}).On({"edge-2", "edge-9"})));
  };
  const StringMap expected{{"edge-2", "Failure/Revoked"}, {"edge-9", "Failure/NotFound"}};
  EXPECT_EQ(pull("named"), expected);

  stack_.MustKubectl({"delete", "edgenode", "edge-2"});
  stack_.Kill("bridge");
  stack_.Start("bridge");
  EXPECT_EQ(pull("deleted"), expected);
  ReplaceSecond();
}

TEST_F(Restores, ALateNodeSkipsAWithdrawnUpgradeThoughTheNewerJobIsGone) {
  TurnOffSecond();
  const ChangeJob withdrawn = OnBoth(ChangeJob::Upgrade("v2", "v2.0.0")).WithRollout("continuous", true);
  Finish(withdrawn);
  const ChangeJob back = OnBoth(ChangeJob::Upgrade("back", "v1.0.0")).With("allowDowngrade", true);
  Finish(back);
  ASSERT_THAT(first_.Starts(), ElementsAre("v1.0.0", "v2.0.0", "v1.0.0"));
  stack_.Kill("bridge");
  stack_.MustKubectl({"delete", back.Ref()});
  stack_.Start("bridge");

  stack_.Start("edge-2");
  const Json status = AwaitEndOfRun(withdrawn.Ref(), 2);
  EXPECT_EQ(NodeStates(status), (StringMap{{"edge-1", "Successful"}, {"edge-2", "Skipped/Superseded"}}));
  EXPECT_EQ(status["summary"]["failed"].Integer(), 0);
  EXPECT_EQ(status["summary"]["succeeded"].Integer(), 1);
  EXPECT_THAT(second_.Starts(), ElementsAre("v1.0.0"));
  EXPECT_THAT(Plugin({"status", "v2"}), AllOf(HasSubstr("1 skipped"), HasSubstr("1 Superseded")));
  EXPECT_EQ(Must(Json::Parse(Plugin({"status", "v2", "-o", "json"})))["counts"]["skipped"].Integer(), 1);
}

TEST_F(Restores, ALateNodeGetsOnlyTheFieldsThatNoNewerChangeHasSet) {
  TurnOffSecond();
  const ChangeJob older = OnBoth(ChangeJob::Update("both", {{"greeting", "withdrawn"}, {"theme", "dark"}}))
                              .WithRollout("continuous", true);
  Finish(older);
  Finish(OnBoth(ChangeJob::Update("one", {{"greeting", "newer"}})));

  stack_.Start("edge-2");
  EXPECT_EQ(StateOf(NodeOf(AwaitEndOfRun(older.Ref(), 2), "edge-2")), "Successful");
  EXPECT_THAT(second_.Config(), AllOf(HasSubstr("theme: dark"), Not(HasSubstr("withdrawn"))));
}

TEST_F(Restores, ARunWhoseStoredTaskDoesNotParseStopsAndSaysWhy) {
  const std::string image = stack_.PushImage("damaged:v1");
  stack_.Apply(PrePull("damaged", {image}).On({"edge-1"}).WithRollout("paused", true).Manifest());
  AwaitNode(stack_, "damaged", "edge-1", "Pending/Paused");
  stack_.Stop("bridge");
  PatchStatus("imageprepulljobs/damaged", Json::Object({{"task", Json::Object({{"retryTimes", -1}})}}));
  Plugin({"resume", "damaged"});
  stack_.Start("bridge");

  const Json status = AwaitPhase(stack_, "damaged", "Failure");
  EXPECT_THAT(status["reason"].String(),
              HasSubstr("the stored status is damaged: in its task, retryTimes is -1"));
  EXPECT_EQ(StateOf(NodeOf(status, "edge-1")), "Unknown/StatusDamaged");
  Plugin({"retry", "damaged", "--wait"});
  EXPECT_TRUE(stack_.HasImage("edge-1", image));
}

}  // namespace
}  // namespace edgejobs::test
