// The real programs of release 0.1.0 beside today's. The stack comes up with the old ones, so its fleet
// folder and join files are theirs.
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "common/base/version.h"
#include "tests/support/changes.h"
#include "tests/support/free_port.h"
#include "tests/support/fresh_logs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/plans.h"

namespace edgejobs::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<std::string> kBoth{"edge-1", "edge-2"};
const StringMap kBothSucceeded{{"edge-1", "Successful"}, {"edge-2", "Successful"}};

struct Release {
  std::string version;
  std::string programs;
  std::string source;

  std::string Program(std::string_view name) const { return fmt::format("{}/{}", programs, name); }
};

const Release& Old() {
  static const Release release = [] {
    Process build({SourcePath("scripts/lib/build-release")}, {.split_output = true});
    if (build.Wait(1h) != 0) throw std::runtime_error(build.Errors());
    const std::string programs(Trim(build.Output()));
    return Release{"v0.1.0", programs, programs + "/../source"};
  }();
  return release;
}

Release Today() { return {std::string(Version()), ProgramPath(""), SourcePath("")}; }

// Each test has a stack of its own, in which all is of 0.1.0 at first.
class OldRelease : public testing::Test {
 protected:
  OldRelease() { ApplyManifests(Old()); }
  void TearDown() override {
    if (HasFailure()) logs_.Print(Concat({"bridge"}, kBoth));
  }

  void ApplyManifests(const Release& release) const {
    stack_.MustKubectl(
        {"apply", "-f", release.source + "/schemas/crds", "-f", release.source + "/schemas/rbac"});
  }

  // Restarts a part as a package upgrade would: with other programs, and the same arguments and files.
  void Install(const std::string& part, const Release& release) const {
    stack_.Stop(part);
    const std::string path = stack_.Path(fmt::format("parts/{}.argv", part));
    std::vector<std::string> argv = Words(Must(ReadFile(path)), '\n');
    for (std::string& word : argv) {
      for (const char* name : {"edgejobs-bridge", "edgejobs-launcher", "edgejobs-edgecore"}) {
        if (word.ends_with(fmt::format("/{}", name))) word = release.Program(name);
      }
    }
    Must(ReplaceFile(path, Join(argv, "\n") + "\n", kPrivateFile));
    stack_.Start(part);
    if (part != "bridge") ExpectAgent(part, release);
  }

  void UpgradeCluster() const {
    ApplyManifests(Today());
    Install("bridge", Today());
  }

  void ExpectAgent(const std::string& node, const Release& release) const {
    Json status;
    EXPECT_TRUE(Eventually([&] {
      status = stack_.Get("edgenode", node)["status"];
      return status["online"].Bool() && status["version"].String() == release.version;
    })) << status.Dump();
  }

  std::string Plugin(const Release& release, const Argv& arguments) const {
    return MustRun(Concat({release.Program("kubectl-edgejobs")}, arguments), "", stack_.Environment());
  }

  Json Finish(const ChangeJob& job) const {
    stack_.Apply(job.Manifest());
    return AwaitStatus(stack_, job.Ref(), "its end",
                       [](JsonView status) { return status["completionTime"].Exists(); });
  }

  // A job that gives edge-1 the release's agent. `before` is shell that runs ahead of each of its starts.
  ChangeJob ReplaceAgent(const std::string& name, const Release& release,
                         std::string_view before = ":") const {
    const std::string repository = fmt::format("{}/{}", stack_.Env("REGISTRY"), name);
    PushProgram(
        stack_, fmt::format("{}:{}", repository, release.version), "/usr/local/bin/edgejobs-edgecore",
        fmt::format("#!/bin/sh\n{}\nexec '{}' \"$@\"\n", before, release.Program("edgejobs-edgecore")));
    return ChangeJob::Upgrade(name, release.version)
        .With("target", "self")
        .With("image", repository)
        .On({"edge-1"});
  }

  // One job of each kind, a rollback, a diagnosis and a new signing key, on both nodes.
  void ExpectAllWorks(const Release& plugin) const {
    const Argv both{"--nodes", "edge-1,edge-2", "--concurrency", "2", "--tolerance", "0"};
    const std::string image = stack_.Env("PRIVATE_REGISTRY") + "/demo/app:v2";
    stack_.MustKubectl({"create", "secret", "docker-registry", "login", "--docker-server",
                        stack_.Env("PRIVATE_REGISTRY"), "--docker-username", stack_.Env("REGISTRY_USER"),
                        "--docker-password", stack_.Env("REGISTRY_PASSWORD")});
    Plugin(plugin, Concat({"pull", image, "--always", "--image-secret", "default/login"}, both));
    Plugin(plugin, Concat({"upgrade", "v2.0.0", "--target", "demo", "--canary", "1", "--soak", "1"}, both));
    Plugin(plugin, {"rotate-key"});
    Plugin(plugin, Concat({"config", "greeting=hello-again", "--target", "demo"}, both));
    Plugin(plugin, Concat({"config", "logLevel=debug", "--target", "self"}, both));
    const Json sick = Finish(
        ChangeJob::Upgrade("sick", "v3.0.0").On(kBoth).With("concurrency", 2).With("failureTolerate", "1"));
    for (const std::string& node : kBoth) {
      const Demo demo(stack_, node);
      EXPECT_TRUE(stack_.HasImage(node, image));
      EXPECT_EQ(FlowOf(NodeOf(sick, node)), "Failure Check WaitingConfirmation BackUp !Upgrade RollBack");
      EXPECT_EQ(demo.Version(), "v2.0.0");
      EXPECT_THAT(demo.Config(), HasSubstr("hello-again"));
      EXPECT_TRUE(demo.IsWhole());
      EXPECT_THAT(stack_.Run({plugin.Program("kubectl-edgejobs"), "diagnose", node}).out, HasSubstr("sick"));
      EXPECT_TRUE(Eventually([&] { return Exists(stack_.Path(node + "/state/trust.yaml")); }));
    }
  }

  const Stack stack_{{.nodes = 2, .programs = Old().programs}};
  const FreshLogs logs_{stack_};
};

TEST_F(OldRelease, ANewBridgeRunsOldAndNewAgentsForTheOldPlugin) {
  UpgradeCluster();
  Install("edge-2", Today());
  ExpectAllWorks(Old());
}

TEST_F(OldRelease, AnOldBridgeRunsOldAndNewAgentsForTheNewPlugin) {
  Install("edge-2", Today());
  ExpectAllWorks(Today());
}

TEST(NewPlugin, ItsFleetFolderAndJoinFilesServeOldPrograms) {
  const TempDir mixed;
  for (const char* name : {"edgejobs-bridge", "edgejobs-launcher", "edgejobs-edgecore"}) {
    MustRun({"ln", "-s", Old().Program(name), mixed.Path(name)});
  }
  MustRun({"ln", "-s", Today().Program("kubectl-edgejobs"), mixed.Path("kubectl-edgejobs")});
  const Stack stack({.programs = mixed.Path()});
  for (const Argv& command : {Argv{"enroll", "edge-9", "--output", mixed.Path("edge-9.join")},
                              {"revoke", "edge-9"},
                              {"pull", stack.Env("REGISTRY") + "/demo/app:v1", "--nodes", "edge-1"}}) {
    MustRun(Concat({Old().Program("kubectl-edgejobs")}, command), "", stack.Environment());
  }
}

TEST_F(OldRelease, ANewBridgeTakesOverRunningJobsAndRepeatsNoFinishedOne) {
  EXPECT_EQ(NodeStates(Finish(ChangeJob::Update("done", {{"greeting", "first"}}).On(kBoth))), kBothSucceeded);
  const ChangeJob upgrade = ChangeJob::Upgrade("up", "v2.0.0").On(kBoth).With("requireConfirmation", true);
  stack_.Apply(upgrade.Manifest());
  for (const std::string& node : kBoth) AwaitNode(stack_, upgrade.Ref(), node, "Pending/WaitingConfirmation");
  Plugin(Old(), {"confirm", "up", "edge-1"});
  AwaitNode(stack_, upgrade.Ref(), "edge-1", "Successful");
  // This pull is past its hold, and its result is still to come.
  stack_.Stop("containerd-1");
  const std::string image = stack_.Env("REGISTRY") + "/demo/app:v1";
  Plugin(Old(), {"pull", image, "--always", "--check", "none", "--nodes", "edge-1,edge-2", "--name", "pull",
                 "--no-wait"});
  AwaitStatus(stack_, "pull", "its go-ahead",
              [](JsonView status) { return NodeOf(status, "edge-1")["attempt"].Exists(); });

  UpgradeCluster();
  stack_.Start("containerd-1");
  Plugin(Today(), {"confirm", "up", "edge-2"});
  for (const std::string& job : {upgrade.Ref(), std::string("pull"), std::string("configupdatejobs/done")}) {
    const Json status = AwaitPhase(stack_, job, "Completed");
    EXPECT_EQ(NodeStates(status), kBothSucceeded) << job;
    EXPECT_EQ(status["run"].Integer(), 1) << job;
  }
  EXPECT_TRUE(Eventually([&] {
    return stack_.Get(kConfigJobs, "done")["metadata"]["annotations"]["edgejobs.io/identity"].Exists();
  }));
  for (const std::string& node : kBoth) {
    EXPECT_THAT(Demo(stack_, node).Starts(), ElementsAre("v1.0.0", "v1.0.0", "v2.0.0"));
    EXPECT_TRUE(stack_.HasImage(node, image));
  }
}

TEST_F(OldRelease, APlanKeepsAnOldAgentByItsSuccessAndSaysThatItCannotSeeIntoIt) {
  UpgradeCluster();
  Install("edge-2", Today());
  stack_.Apply(PlanManifest("tills", "{target: demo, version: v2.0.0, nodeNames: [edge-1, edge-2]}"));
  EXPECT_THAT(AwaitMatching(stack_, "tills", 2)["withoutInventory"].Strings(),
              testing::ElementsAre("edge-1"));
  EXPECT_THAT(Plugin(Today(), {"status", "nodeplan/tills"}), HasSubstr("edge-1"));

  // The other agent goes back, and finds its files with the plan's among them.
  Install("edge-2", Old());
  AwaitPlan(stack_, "tills", "two nodes without an inventory",
            [](JsonView status) { return status["summary"]["withoutInventory"].Integer() == 2; });
  AwaitMatching(stack_, "tills", 2);
  for (const std::string& node : kBoth)
    EXPECT_THAT(Demo(stack_, node).Starts(), testing::ElementsAre("v1.0.0", "v2.0.0"));
}

TEST_F(OldRelease, AnOldAgentDoesARunWhoseNumberItHasSeenBefore) {
  UpgradeCluster();
  const auto pull = [&](const std::string& name) {
    const std::string image = stack_.PushImage(name);
    stack_.Apply(PrePull("edited", {image}).On({"edge-1"}).Manifest());
    const Json status = AwaitStatus(stack_, "edited", "its image", [&](JsonView shown) {
      return shown["phase"].String() == "Completed" && shown["task"]["images"].At(0).String() == image;
    });
    EXPECT_TRUE(stack_.HasImage("edge-1", image));
    return status;
  };
  const Json first = pull("first:v1");
  EXPECT_EQ(pull("second:v1")["run"].Integer(), 2);
  // What a restore of etcd does to the status.
  stack_.Stop("bridge");
  stack_.Apply(PrePull("edited", first["task"]["images"].Strings()).On({"edge-1"}).Manifest());
  Json job = stack_.Get(kPrePullJobs, "edited");
  stack_.MustKubectl({"replace", "--subresource=status", "-f", "-"}, job.Set("status", first).Dump());
  stack_.Start("bridge");
  EXPECT_EQ(pull("third:v1")["run"].Integer(), 2);
}

TEST_F(OldRelease, AnAgentGoesOnWithTheOpenRunThatTheOtherReleaseLeft) {
  UpgradeCluster();
  Install("edge-2", Today());
  const ChangeJob job = ChangeJob::Upgrade("up", "v2.0.0").On(kBoth).With("requireConfirmation", true);
  stack_.Apply(job.Manifest());
  for (const std::string& node : kBoth) AwaitNode(stack_, job.Ref(), node, "Pending/WaitingConfirmation");
  // Without the registry and containerd, a run that began again could not end.
  for (const char* part : {"registry", "containerd-1", "containerd-2"}) stack_.Stop(part);
  Install("edge-1", Today());
  Install("edge-2", Old());
  Plugin(Today(), {"confirm", "up"});
  EXPECT_EQ(NodeStates(AwaitPhase(stack_, job.Ref(), "Completed")), kBothSucceeded);
  for (const std::string& node : kBoth)
    EXPECT_THAT(Demo(stack_, node).Starts(), ElementsAre("v1.0.0", "v2.0.0"));
}

TEST_F(OldRelease, AnOldAgentRefusesEachNewKindOfChangeAndChangesNothing) {
  UpgradeCluster();
  stack_.MustKubectl({"create", "secret", "generic", "words", "--from-literal=key=word"});
  stack_.MustKubectl({"label", "secret", "words", "edgejobs.io/deliverable=true"});
  const Demo demo(stack_, "edge-1");
  const std::string config = demo.Config();
  const auto refusal = [&](const Argv& arguments) {
    const Outcome outcome =
        stack_.Run(Concat(Concat({ProgramPath("kubectl-edgejobs")}, arguments), {"--target", "demo"}));
    EXPECT_EQ(outcome.exit_code, 1);
    return outcome.out + outcome.err;
  };
  for (const Argv& flags : std::vector<Argv>{{"--set-json", "a=1"},
                                             {"--unset", "a"},
                                             {"--from-name", "a"},
                                             {"--from-secret", "a=words:key"},
                                             {"--file", "a=secret:words:key"},
                                             {"--restart"}})
    EXPECT_THAT(refusal(Concat({"config", "greeting=new", "--nodes", "edge-1"}, flags)),
                HasSubstr("AgentTooOld"))
        << flags[0];
  EXPECT_THAT(refusal({"restart", "--nodes", "edge-1"}), HasSubstr("AgentTooOld"));
  EXPECT_THAT(refusal({"logs", "edge-1"}), HasSubstr("AgentTooOld"));
  EXPECT_EQ(demo.Config(), config);
  EXPECT_THAT(demo.Starts(), ElementsAre("v1.0.0"));
  EXPECT_THAT(stack_.Run({ProgramPath("kubectl-edgejobs"), "diagnose", "edge-1"}).out,
              HasSubstr("is node edge-1"));
}

TEST_F(OldRelease, AnOldAgentForgoesASavingButDropsNoLimit) {
  UpgradeCluster();
  Install("edge-2", Today());
  stack_.MustKubectl({"label", "edgenodes", "--all", "site=shop"});
  const std::string saved = stack_.PushImage("saved:v1");
  Plugin(Today(), {"pull", saved, "--all", "--tolerance", "0", "--site-label", "site", "--deltas"});
  EXPECT_TRUE(stack_.HasImage("edge-1", saved));

  const std::string limited = stack_.PushImage("limited:v1");
  stack_.Apply(PrePull("limited", {limited})
                   .On(kBoth)
                   .With("failureTolerate", "1")
                   .WithTransfer("bandwidthLimit", "1Mi")
                   .Manifest());
  EXPECT_EQ(NodeStates(AwaitPhase(stack_, "limited", "Completed")),
            (StringMap{{"edge-1", "Failure/AgentTooOld"}, {"edge-2", "Successful"}}));
  EXPECT_FALSE(stack_.HasImage("edge-1", limited));
}

TEST_F(OldRelease, AnOldAgentIsTooOldUntilItUpgradesItselfAndCanGoBack) {
  UpgradeCluster();
  ChangeJob setting =
      ChangeJob::Update("room", {{"minFreeDiskPercent", "1"}}).With("target", "self").On({"edge-1"});
  const Json refused = NodeOf(Finish(setting), "edge-1");
  EXPECT_EQ(StateOf(refused), "Failure/AgentTooOld");
  EXPECT_THAT(refused["reason"].String(), HasSubstr("upgrade the agent to 0.2.0"));
  EXPECT_THAT(stack_.Log("edge-1"), HasSubstr("the check item \"newerAgent\" is unknown"));

  const Json upgraded = NodeOf(Finish(ReplaceAgent("forth", Today())), "edge-1");
  EXPECT_EQ(FlowOf(upgraded), "Successful Check WaitingConfirmation BackUp Upgrade") << upgraded.Dump();
  EXPECT_EQ(upgraded["historicVersion"].String(), Old().version);
  ExpectAgent("edge-1", Today());
  EXPECT_THAT(stack_.Get("edgenode", "edge-1")["status"]["capabilities"].Strings(),
              testing::Contains("MinFreeDisk"));
  Plugin(Today(), {"retry", "room", "--wait"});

  const Json back = NodeOf(Finish(ReplaceAgent("back", Old()).With("allowDowngrade", true)), "edge-1");
  EXPECT_EQ(StateOf(back), "Successful") << back.Dump();
  ExpectAgent("edge-1", Old());
  EXPECT_FALSE(stack_.Get("edgenode", "edge-1")["status"]["capabilities"].Exists());
  EXPECT_FALSE(Exists(stack_.Path("edge-1/state/journal.db.corrupt")));
  Plugin(Today(), {"pull", stack_.Env("REGISTRY") + "/demo/app:v1", "--nodes", "edge-1"});
}

TEST_F(OldRelease, AnOldAgentComesBackWhenTodaysFailsItsTrial) {
  UpgradeCluster();
  // It opens and writes the journal, and never reaches the bridge.
  const std::string astray = fmt::format("set -- \"$@\" --broker mqtts://127.0.0.1:{}", FreePort());
  const Json entry = NodeOf(Finish(ReplaceAgent("mute", Today(), astray)), "edge-1");
  EXPECT_EQ(FlowOf(entry), "Failure Check WaitingConfirmation BackUp !Upgrade RollBack");
  EXPECT_THAT(entry["reason"].String(), HasSubstr("did not reach the bridge"));
  ExpectAgent("edge-1", Old());
  EXPECT_EQ(StateOf(NodeOf(Finish(ReplaceAgent("sound", Today())), "edge-1")), "Successful");
}

}  // namespace
}  // namespace edgejobs::test
