// What schemas/examples/ and docs/tasks/gitops.md give their readers.

#include "common/base/yaml.h"
#include "tests/stack/e2e/fixture.h"
#include "tests/support/changes.h"
#include "tests/support/plans.h"

namespace edgejobs::test {
namespace {

using ::testing::StartsWith;

constexpr const char* kJsonToLua = R"jq(
  def lua: if type == "object" then "{" + (to_entries | map("[\(.key | tojson)]=\(.value | lua)") | join(",")) + "}"
           elif type == "array" then "{" + (map(lua) | join(",")) + "}"
           else tojson end;
  lua)jq";

// "Status: message". As in Argo CD, the script has the object and no string library.
std::string HealthOf(const Json& job) {
  const std::string script = fmt::format(
      "local check = assert(loadfile(os.getenv('CHECK')))\n"
      "local health = setfenv(check, {{ipairs = ipairs, obj = {}}})()\n"
      "io.write(health.status, ': ', health.message)",
      MustRun({"jq", "--raw-output", kJsonToLua}, job.Dump()));
  return MustRun({"lua5.1", "-"}, script, {{"CHECK", SourcePath("schemas/examples/argocd-health.lua")}});
}

class Examples : public EndToEnd {
 protected:
  void TearDown() override {
    stack_.MustKubectl({"delete", "nodeplans", "--all"});
    stack_.MustKubectl({"delete", "edgejobs", "--all"});
    EndToEnd::TearDown();
    for (const std::string& node : kAllNodes) Demo(stack_, node).Reset();
  }

  std::string Health(const std::string& job, const char* kind = kPrePullJobs) const {
    return HealthOf(stack_.Get(kind, job));
  }

  // As Argo CD and Flux apply.
  void Sync(const std::string& manifest) const {
    stack_.MustKubectl({"apply", "--server-side", "--field-manager=git", "--force-conflicts", "-f", "-"},
                       manifest);
  }
};

TEST_F(Examples, AllAreValid) {
  // A dry run, because most of them name public registries.
  const std::string applied = stack_.MustKubectl({"apply", "--dry-run=server", "--validate=strict",
                                                  "--output=name", "-f", SourcePath("schemas/examples")});
  EXPECT_THAT(applied, HasSubstr("imageprepulljob.operations.kubeedge.io/"));
}

TEST_F(Examples, ThoseForTheStackRunAsTheyAre) {
  const StringMap kinds = {
      {"stack-prepull", kPrePullJobs}, {"stack-upgrade", kUpgradeJobs}, {"stack-config", kConfigJobs}};
  for (const auto& [job, kind] : kinds) {
    stack_.MustKubectl({"apply", "-f", SourcePath(fmt::format("schemas/examples/{}.yaml", job))});
  }
  for (const auto& [job, kind] : kinds) {
    AwaitPhase(fmt::format("{}/{}", kind, job), "Completed");
    EXPECT_EQ(Health(job, kind.c_str()), "Healthy: 3/3 nodes succeeded");
  }
  EXPECT_TRUE(stack_.HasImage("edge-3", "registry.localhost/demo/sidecar:v1"));
  EXPECT_EQ(Demo(stack_, "edge-3").Version(), "v2.0.0");
  EXPECT_THAT(Demo(stack_, "edge-3").Config(), HasSubstr("good morning"));
}

TEST_F(Examples, ThePlanForTheStackRunsAsItIsAndArgoCdSeesItStop) {
  stack_.MustKubectl({"apply", "-f", SourcePath("schemas/examples/stack-plan.yaml")});
  AwaitMatching(stack_, "stack-plan", 3);
  EXPECT_EQ(Health("stack-plan", "nodeplan"), "Healthy: 3 nodes match");
  stack_.MustKubectl(
      {"patch", "nodeplan", "stack-plan", "--type=merge", "--patch", R"({"spec":{"version":"v3.0.0"}})"});
  AwaitPlanPhase(stack_, "stack-plan", "Stopped");
  EXPECT_THAT(Health("stack-plan", "nodeplan"), StartsWith("Degraded: revision 2 has stopped"));
}

TEST_F(Examples, ArgoCdTakesNoVerdictOfAnEarlierSpec) {
  PrePull job = PrePull("edited", {Image("demo/missing:v1")}).On({"edge-1"});
  const Json unseen = Must(Json::Parse(
      stack_.MustKubectl({"create", "--dry-run=server", "-o", "json", "-f", "-"}, job.Manifest())));
  EXPECT_THAT(HealthOf(unseen), StartsWith("Progressing: waiting for the bridge"));
  RunTo("Failure", job);
  EXPECT_THAT(Health("edited"), StartsWith("Degraded: 1/1 nodes failed"));

  Registry& registry = StalledRegistry();
  Freeze("bridge");
  Apply(job.With("images", Json::Array({registry.Image()})));
  EXPECT_THAT(Health("edited"), StartsWith("Progressing: waiting for the bridge"));
  Thaw("bridge");
  registry.AwaitPulls(1);
  EXPECT_EQ(Health("edited"), "Progressing: waiting for the nodes in progress");
  registry.Pass();
  AwaitPhase("edited", "Completed");
  EXPECT_EQ(Health("edited"), "Healthy: 1/1 nodes succeeded");

  Apply(job.On({"edge-1", "edge-2"}));
  ASSERT_TRUE(Eventually([&] { return StatusOf(stack_, "edited")["unappliedEdit"].Exists(); }));
  EXPECT_THAT(Health("edited"), StartsWith("Degraded: a run keeps the nodes"));
}

TEST_F(Examples, ARestoredJobIsSuspendedAndASyncDoesNotHoldItAgain) {
  const ChangeJob job = ChangeJob::Update("saved", {{"greeting", "hi"}}).On({"edge-1"});
  const std::string backup =
      MustRun({"jq", R"(.metadata.annotations["edgejobs.io/identity"] = "saved/earlier")"}, job.Manifest());
  Sync(backup);
  AwaitPhase(job.Ref(), "Failure");
  EXPECT_THAT(Health("saved", kConfigJobs), StartsWith("Suspended: restored from a backup"));

  stack_.MustKubectl({"edgejobs", "retry", "saved", "--wait"});
  Sync(backup);
  EXPECT_EQ(stack_.Get(kConfigJobs, "saved")["metadata"]["annotations"]["edgejobs.io/identity"].String(),
            "saved/earlier");
  EXPECT_EQ(Health("saved", kConfigJobs), "Healthy: 1/1 nodes succeeded");
}

TEST_F(Examples, AJobThatWaitsForSomeoneIsSuspendedAndASyncUndoesNoCommand) {
  const ChangeJob job =
      ChangeJob::Update("steered", {{"greeting", "hi"}})
          .On({"edge-1", "edge-2"})
          .With("requireConfirmation", true)
          .WithRollout("stages", Json::Array({Json::Object({{"nodes", 1}, {"pause", true}})}));
  const auto await_health = [&](std::string_view start) {
    std::string health;
    EXPECT_TRUE(Eventually([&] { return (health = Health("steered", kConfigJobs)).starts_with(start); }))
        << health;
  };
  const auto steer = [&](const char* command) {
    stack_.MustKubectl({"edgejobs", command, "steered"});
    const std::string spec = stack_.Get(kConfigJobs, "steered")["spec"].Dump();
    Sync(job.Manifest());
    EXPECT_EQ(stack_.Get(kConfigJobs, "steered")["spec"].Dump(), spec) << command;
  };
  Sync(job.Manifest());
  await_health("Suspended: 1 node is waiting for confirmation");
  steer("confirm");
  await_health("Suspended: paused: stage 1 has passed");
  steer("resume");
  await_health("Healthy: 2/2");
}

TEST(ArgoCd, JudgesKubeEdgesJobsByTheirLastPhase) {
  if (KubeEdgeFixture("").empty()) GTEST_SKIP() << kNoFixtures;
  const auto health_of = [](const std::string& name) {
    return HealthOf(Must(ParseYaml(Must(ReadFile(KubeEdgeFixture("finished/" + name + ".yaml"))))));
  };
  EXPECT_THAT(health_of("success"), StartsWith("Healthy: KubeEdge began"));
  EXPECT_THAT(health_of("one-image-fails"), StartsWith("Degraded: KubeEdge began"));
  EXPECT_THAT(health_of("stranded-in-progress"), StartsWith("Degraded: KubeEdge began"));
}

}  // namespace
}  // namespace edgejobs::test
