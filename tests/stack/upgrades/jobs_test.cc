// Upgrades and config changes as a user meets them.

#include "common/base/version.h"
#include "common/base/yaml.h"
#include "common/crypto/keys.h"
#include "tests/stack/upgrades/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

using testing::Not;

ChangeJob ToV2(const std::string& name) { return ChangeJob::Upgrade(name, "v2.0.0"); }

std::string DigestOf(const std::string& image) {
  return "sha256:" +
         Sha256Hex(MustRun({"skopeo", "inspect", "--raw", "--tls-verify=false", "docker://" + image}));
}

Outcome ConfirmOn(const Stack& stack, const std::string& node) {
  return stack.Run({ProgramPath("edgejobs-edgecore"), "confirm", "--state-dir", stack.Path(node + "/state")});
}

TEST_F(Changes, AGoodReleaseReachesAllAndABadOneStopsAtTheFirstNode) {
  const Json good = Finish(ToV2("good").On(kNodes).With("concurrency", 3));
  EXPECT_EQ(good["state"].String(), "Successful");
  for (const std::string& node : kNodes) {
    EXPECT_EQ(FlowOf(NodeOf(good, node)), kUpgraded);
    EXPECT_EQ(NodeOf(good, node)["historicVersion"].String(), "v1.0.0");
    EXPECT_EQ(NodeOf(good, node)["currentVersion"].String(), "v2.0.0");
  }

  const Json bad = Finish(ChangeJob::Upgrade("bad", "v3.0.0").On(kNodes));
  EXPECT_EQ(bad["phase"].String(), "Failure");
  EXPECT_EQ(bad["state"].String(), "Failed");
  EXPECT_EQ(FlowOf(NodeOf(bad, "edge-1")), kUpgradeUndone);
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v3.0.0", "v2.0.0"));
  for (const char* node : {"edge-2", "edge-3"}) {
    EXPECT_EQ(StateOf(NodeOf(bad, node)), "Pending/Stopped");
    EXPECT_THAT(DemoOf(node).Starts(), ElementsAre("v1.0.0", "v2.0.0"));
  }
}

TEST_F(Changes, APinAnUpgradeAndARollBackCompleteAndContainerdNeverRestarts) {
  const pid_t containerd = stack_.Pid("containerd-1");
  const std::string image = stack_.PushImage("pinned:v1");
  stack_.MustKubectl({"edgejobs", "pull", image, "--pin", "--nodes", "edge-1"});
  EXPECT_THAT(stack_.MustCtr("edge-1", {"images", "list", "name==" + image}),
              HasSubstr("io.cri-containerd.pinned=pinned"));
  ExpectOnOne(ToV2("good"), kUpgraded);
  ExpectOnOne(ChangeJob::Upgrade("bad", "v3.0.0"), kUpgradeUndone);
  EXPECT_EQ(DemoOf("edge-1").Version(), "v2.0.0");
  EXPECT_TRUE(DemoOf("edge-1").IsWhole());

  EXPECT_EQ(stack_.Pid("containerd-1"), containerd);
  // containerd 2 would say the second if the stack's settings kept it from its transfer service.
  EXPECT_THAT(stack_.Log("containerd-1"),
              Not(testing::AnyOf(HasSubstr("panic"), HasSubstr("Falling back to local image pull mode"))));
}

TEST_F(Changes, TheSameVersionRestartsNothingAndALowerOneMustBeMeant) {
  ExpectOnOne(ToV2("up"), kUpgraded);
  ExpectOnOne(ToV2("again"), "Successful Check");
  ExpectOnOne(ChangeJob::Upgrade("old", "v1.0.0"), kRefused, "is lower than");
  ExpectOnOne(ChangeJob::Upgrade("meant", "v1.0.0").With("allowDowngrade", true), kUpgraded);
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v1.0.0"));
}

TEST_F(Changes, AConfigEditAppliesAsTypedAndABadOneRollsBack) {
  const Demo demo = DemoOf("edge-1");
  const std::string greeting = R"x(hi, "you" $(id), a=b)x";
  ExpectOnOne(ChangeJob::Update("good", {{"greeting", greeting}}), kUpdated);
  const std::string config = demo.Config();
  EXPECT_EQ(Must(ParseYaml(config))["greeting"].String(), greeting);
  EXPECT_THAT(config, HasSubstr("# Shown to visitors."));

  ExpectOnOne(ChangeJob::Update("same", {{"greeting", greeting}}), "Successful Check");
  ExpectOnOne(ChangeJob::Update("empty", {{"greeting", ""}}), "Failure Check BackUp !Update",
              "greeting is empty");
  EXPECT_EQ(demo.Starts().size(), 2);
  ExpectOnOne(ChangeJob::Update("sick", {{"greeting", "sick"}}), kUpdateUndone, "made it sick");
  EXPECT_EQ(demo.Config(), config);
}

TEST_F(Changes, TheAgentUpgradesItselfAndSurvivesOneThatCrashesAndOneThatNeverConnects) {
  PushAgent("v2.0.0");
  PushAgent("v3.0.0", "kill -SEGV $$");
  PushAgent("v4.0.0", fmt::format("set -- \"$@\" --broker mqtts://127.0.0.1:{}", FreePort()));
  const Json entry = RunOnOne(UpgradeSelf("good", "v2.0.0"));
  EXPECT_EQ(FlowOf(entry), kUpgraded) << entry.Dump();
  EXPECT_EQ(entry["historicVersion"].String(), Version());
  ExpectOnOne(UpgradeSelf("crashes", "v3.0.0"), kUpgradeUndone, "signal 11");
  ShortenTrials("edge-1");
  ExpectOnOne(UpgradeSelf("mute", "v4.0.0"), kUpgradeUndone, "did not reach the bridge");
  ExpectAgentVersion("edge-1", "v2.0.0");
}

TEST_F(Changes, AChangeThatCutsItsNodeOffRollsBackAndStopsTheJob) {
  ShortenTrials("edge-1");
  const std::string before = Must(ReadFile(stack_.Path("edge-1/config.yaml")));
  const StringMap nowhere{{"broker", fmt::format("mqtts://127.0.0.1:{}", FreePort())}};
  const Json status = Finish(ChangeJob::Update("cut", nowhere).With("target", "self").On(kNodes));
  EXPECT_EQ(FlowOf(NodeOf(status, "edge-1")), kUpdateUndone);
  EXPECT_EQ(StateOf(NodeOf(status, "edge-2")), "Pending/Stopped");
  EXPECT_EQ(Must(ReadFile(stack_.Path("edge-1/config.yaml"))), before);
}

TEST_F(Changes, AChangeThatSilencesItsNodeStopsTheJobAndTheLateResultIsKept) {
  Intercept("edge-1", ":", "if [ $1 = start ]; then kill -KILL $PPID; fi");
  ChangeJob job = ToV2("silencing").On(kNodes).With("timeoutSeconds", 6);
  EXPECT_EQ(NodeStates(Finish(job)), (StringMap{{"edge-1", "Unknown/TimedOut"},
                                                {"edge-2", "Pending/Stopped"},
                                                {"edge-3", "Pending/Stopped"}}));
  stack_.Start("edge-1");
  EXPECT_TRUE(Eventually([&] { return FlowOf(NodeOf(StatusOf(stack_, job.Ref()), "edge-1")) == kUpgraded; }));
  EXPECT_EQ(StatusOf(stack_, job.Ref())["phase"].String(), "Failure");
  EXPECT_THAT(DemoOf("edge-2").Starts(), ElementsAre("v1.0.0"));
}

TEST_F(Changes, NodesWaitWithoutASlotUntilConfirmedFromTheCloud) {
  ChangeJob job = ToV2("ask").On(kNodes).With("requireConfirmation", true);
  Apply(job);
  for (const std::string& node : kNodes) AwaitNode(stack_, job.Ref(), node, "Pending/WaitingConfirmation");
  stack_.MustKubectl({"edgejobs", "confirm", "ask", "edge-2"});
  const Json status = AwaitNode(stack_, job.Ref(), "edge-2", "Successful");
  EXPECT_EQ(StateOf(NodeOf(status, "edge-1")), "Pending/WaitingConfirmation");
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0"));
  stack_.MustKubectl({"edgejobs", "confirm", "ask"});
  EXPECT_EQ(AwaitEnd(job.Ref())["summary"]["progress"].String(), "3/3");
}

TEST_F(Changes, ATargetCanInsistOnAConfirmationOnTheDevice) {
  Replace("edge-1", "edge-1/config.yaml", "  demo:\n", "  demo:\n    localConfirmation: true\n");
  rig_.Start("edge-1");
  ChangeJob job = ChangeJob::Update("ask", {{"greeting", "hi"}}).On({"edge-1", "edge-2"});
  Apply(job.With("requireConfirmation", true));
  AwaitNode(stack_, job.Ref(), "edge-1", "Pending/WaitingLocalConfirmation");
  stack_.MustKubectl({"edgejobs", "confirm", "ask"});
  const Json status = AwaitNode(stack_, job.Ref(), "edge-2", "Successful");
  EXPECT_EQ(StateOf(NodeOf(status, "edge-1")), "Pending/WaitingLocalConfirmation");
  EXPECT_EQ(ConfirmOn(stack_, "edge-1").exit_code, 0);
  EXPECT_EQ(AwaitEnd(job.Ref())["summary"]["progress"].String(), "2/2");
}

TEST_F(Changes, AWrongDigestCannotBeConfirmed) {
  const Json wrong = Json::Object({{"value", DigestOf(Repository("demo/service:v3.0.0"))}});
  ExpectOnOne(
      ToV2("wrong").With("requireConfirmation", true).With("imageDigestGatter", wrong).AsVersion("v1alpha1"),
      kRefused, "the job expects sha256:");
  EXPECT_THAT(ConfirmOn(stack_, "edge-1").err, HasSubstr("no job is waiting"));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "confirm", "wrong"}).err, HasSubstr("has ended"));
  EXPECT_EQ(DemoOf("edge-1").Version(), "v1.0.0");
}

TEST_F(Changes, ARestartAndTwoConfirmationsGiveOneUpgrade) {
  const std::string digest = DigestOf(Repository("demo/service:v2.0.0"));
  ChangeJob job = ToV2("right").On({"edge-1"}).With("requireConfirmation", true);
  Apply(job.With("imageDigestGatter", StringMap{{"amd64", digest}, {"arm64", digest}, {"arm", digest}}));
  AwaitNode(stack_, job.Ref(), "edge-1", "Pending/WaitingConfirmation");
  rig_.Kill("edge-1");
  rig_.Start("edge-1");
  EXPECT_TRUE(Eventually([&] { return ConfirmOn(stack_, "edge-1").exit_code == 0; }));
  ConfirmOn(stack_, "edge-1");
  EXPECT_EQ(FlowOf(NodeOf(AwaitEnd(job.Ref()), "edge-1")), kUpgraded);
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0"));
}

TEST_F(Changes, APrivateImageNeedsItsSecret) {
  stack_.MustKubectl({"create", "secret", "docker-registry", "login",
                      "--from-file=.dockerconfigjson=" + stack_.Path("private-registry/auth.json")});
  const std::string image = stack_.Env("PRIVATE_REGISTRY") + "/demo/service";
  ExpectOnOne(ToV2("without").With("image", image), kRefused, "authoriz");
  ExpectOnOne(ToV2("with").With("image", image).With("imageSecrets", "default/login"), kUpgraded);
}

TEST_F(Changes, TheBridgeAsksTheRegistryApiAndKeepsTheToken) {
  const std::string token = "a-token-for-the-cloud-only";
  const Json api =
      Json::Object({{"registryAPI", StringMap{{"host", stack_.Env("REGISTRY")}, {"token", token}}}});
  ExpectOnOne(ToV2("asked").With("image", Repository("demo/service")).With("imageDigestGatter", api),
              kUpgraded);
  std::string traffic;
  for (const SeenMessage& message : rig_.Observer().Recent()) traffic += message.payload;
  EXPECT_THAT(traffic, HasSubstr(DigestOf(Repository("demo/service:v2.0.0"))));
  EXPECT_THAT(traffic + stack_.Log("bridge"), Not(HasSubstr(token)));
}

TEST_F(Changes, AMissingVersionIsNamedAndATagIsReplaced) {
  PushDemo(stack_, "v2.1.0", "edge/pkg");
  ChangeJob bare =
      ChangeJob::Upgrade("bare", "").With("image", Repository("edge/pkg:v2.0.0")).AsVersion("v1alpha1");
  Json manifest = Must(Json::Parse(bare.Manifest()));
  stack_.Apply(manifest.Set("spec", Json::Object({{"image", manifest["spec"]["image"]}})).Dump());
  const Json status = AwaitPhase(stack_, bare.Ref(), "Failure");
  EXPECT_THAT(status["reason"].String(), HasSubstr("version is missing"));

  ExpectOnOne(ChangeJob::Upgrade("whole", "v2.1.0")
                  .With("image", Repository("edge/pkg:v2.0.0"))
                  .AsVersion("v1alpha1"),
              kUpgraded);
  EXPECT_TRUE(stack_.HasImage("edge-1", Repository("edge/pkg:v2.1.0")));
}

TEST_F(Changes, AFailedUpgradeSaysWhatWasPrinted) {
  PushDemo(stack_, "v2.1.0");
  ExpectOnOne(ToV2("first"), kUpgraded);
  Intercept("edge-1", "if [ $1 = start ] && mkdir once 2>/dev/null; then echo no room on device; exit 3; fi");
  const Json entry = RunOnOne(ChangeJob::Upgrade("cramped", "v2.1.0"));
  EXPECT_EQ(FlowOf(entry), kUpgradeUndone);
  EXPECT_THAT(entry["reason"].String(), HasSubstr("code 3: no room on device"));
  EXPECT_EQ(entry["currentVersion"].String(), "v2.0.0");
}

TEST_F(Changes, AYoungerJobNamesTheOlderOneThatItWaitsFor) {
  ChangeJob older = ToV2("a-older").On({"edge-1"}).With("requireConfirmation", true);
  Apply(older);
  AwaitNode(stack_, older.Ref(), "edge-1", "Pending/WaitingConfirmation");
  ChangeJob younger = ChangeJob::Update("b-younger", {{"greeting", "hi"}}).On({"edge-1", "edge-2"});
  Apply(younger);
  const Json status = AwaitNode(stack_, younger.Ref(), "edge-2", "Successful");
  EXPECT_EQ(StateOf(NodeOf(status, "edge-1")), "Pending/OtherJob");
  EXPECT_THAT(NodeOf(status, "edge-1")["reason"].String(), HasSubstr("a-older"));
  stack_.MustKubectl({"edgejobs", "confirm", "a-older"});
  AwaitPhase(stack_, younger.Ref(), "Completed");
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v2.0.0"));
}

TEST_F(Changes, AJobDeletedInMidSwapFinishesOrRollsBack) {
  DemoOf("edge-2").MakeUnfit("v2.0.0");
  for (const char* node : {"edge-1", "edge-2"})
    Intercept(node, "if [ $1 = start ]; then touch $2; until [ -e go ]; do sleep 0.1; done; fi");
  ChangeJob job = ToV2("doomed").On(kNodes).With("concurrency", 2);
  Apply(job);
  EXPECT_TRUE(Eventually([&] { return Exists(files_.Path("demo-1")) && Exists(files_.Path("demo-2")); }));
  const MqttObserver observer(stack_);
  stack_.MustKubectl({"delete", job.Ref()});
  EXPECT_TRUE(Eventually([&] { return observer.OfType("cancel").size() >= 2; }));
  files_.Write("go", "");
  EXPECT_TRUE(Eventually([&] { return observer.OfType("close").size() >= 2; }));
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0"));
  EXPECT_THAT(DemoOf("edge-2").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v1.0.0"));
  EXPECT_THAT(DemoOf("edge-3").Starts(), ElementsAre("v1.0.0"));
}

TEST_F(Changes, AKindCanBeDisabledOnTheBridgeOrOnANode) {
  rig_.Configure("bridge", "kinds", "[ImagePrePullJob, ConfigUpdateJob]");
  rig_.Configure("edge-1", "kinds", "[ImagePrePullJob]");
  rig_.Start("bridge");
  rig_.Start("edge-1");
  const Json status = Finish(ToV2("off").On({"edge-2"}));
  EXPECT_THAT(status["reason"].String(), HasSubstr("not in the bridge's --kinds"));
  stack_.MustKubectl({"delete", kUpgradeJobs, "off"});
  const Json entry = RunOnOne(ChangeJob::Update("refused", {{"greeting", "hi"}}));
  EXPECT_EQ(StateOf(entry), "Failure/Refused");
  EXPECT_THAT(entry["reason"].String(), HasSubstr("ConfigUpdateJob is disabled"));
}

TEST_F(Changes, TheApiServerRefusesAnEditOfWhatAJobChanges) {
  ChangeJob upgrade = ChangeJob::Upgrade("fixed", "v1.0.0").On({"edge-1"});
  ChangeJob update = ChangeJob::Update("fixed", {{"greeting", "hello"}}).On({"edge-1"});
  Finish(upgrade);
  Finish(update);
  const auto refusal = [&](const ChangeJob& job) {
    return stack_.Kubectl({"apply", "-f", "-"}, job.Manifest()).err;
  };
  EXPECT_THAT(refusal(upgrade.With("version", "v2.0.0")), HasSubstr("version cannot be changed"));
  EXPECT_THAT(refusal(upgrade.AsVersion("v1alpha1")), HasSubstr("version cannot be changed"));
  EXPECT_THAT(refusal(update.With("updateFields", StringMap{{"greeting", "hi"}})),
              HasSubstr("updateFields cannot be changed"));
}

}  // namespace
}  // namespace edgejobs::test
