// Changes whose agent or broker dies midway. agent_updates_test kills the agent at every step, with no
// bridge; here the status must come out true as well.

#include "common/base/version.h"
#include "tests/stack/upgrades/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

class Crashes : public Changes {
 protected:
  // Runs the job, and like a service manager starts every launcher that exits.
  Json FinishWithRestarts(const ChangeJob& job) const {
    Apply(job);
    return AwaitStatus(stack_, job.Ref(), "its end", [&](JsonView status) {
      for (const std::string& node : kNodes) stack_.Start(node);
      return status["completionTime"].Exists();
    });
  }
};

TEST_F(Crashes, AConfigUpdateKillsTheAgentThatShouldReportIt) {
  const std::string config = files_.Write("edgecore.yaml", "modules:\n  edgeHub:\n    heartbeat: 15\n");
  const std::string systemctl = files_.Write("bin/systemctl", R"(#!/bin/sh
cd "${0%/*}/.."
case $1 in
  stop) rm -f running ;;
  start) if mkdir killed; then kill -KILL $PPID; else cp edgecore.yaml running; fi ;;
  is-active) test -e running ;;
esac
)");
  MustRun({"chmod", "755", systemctl});
  rig_.Wrap("edge-1", {fmt::format("PATH={}:/usr/bin:/bin", DirectoryOf(systemctl))});
  // Every path of the built-in target is moved, in case this machine runs KubeEdge.
  Replace("edge-1", "edge-1/config.yaml", "targets:\n",
          fmt::format(
              "targets:\n  kubeedge: {{config: '{0}/edgecore.yaml', backUp: ['{0}/edgecore.db'], files: "
              "{{/edgecore: '{0}/edgecore'}}, version: [echo, v1.0.0], startTimeout: 1, healthyFor: 0}}\n",
              files_.Path()));
  rig_.Start("edge-1");

  const Json status = FinishWithRestarts(ChangeJob::Update("beat", {{"modules.edgeHub.heartbeat", "20"}})
                                             .With("target", "kubeedge")
                                             .On({"edge-1"}));
  EXPECT_TRUE(Exists(files_.Path("killed")));
  EXPECT_EQ(files_.Read("running"), "modules:\n  edgeHub:\n    heartbeat: 20\n");
  EXPECT_EQ(FlowOf(NodeOf(status, "edge-1")), kUpdated);
  EXPECT_TRUE(ParseTime(NodeOf(status, "edge-1")["actionFlow"].At(2)["time"].String()));
}

TEST_F(Crashes, TheUpgraderDiesWithTheServiceThatItStops) {
  const auto die_at = [](std::string_view command) {
    return fmt::format("if [ $1 = {} ] && mkdir $2 2>/dev/null; then kill -KILL $PPID; exit; fi", command);
  };
  Intercept("edge-1", ":", die_at("stop"));
  Intercept("edge-2", die_at("start"));
  Intercept("edge-3", ":", die_at("start"));
  const Json status =
      FinishWithRestarts(ChangeJob::Upgrade("up", "v2.0.0").On(kNodes).With("concurrency", 3));
  const Json next = Finish(ChangeJob::Update("next", {{"greeting", "hi"}}).On(kNodes).With("concurrency", 3));
  for (const std::string& node : kNodes) {
    EXPECT_TRUE(Exists(files_.Path(DemoOf(node).Part()))) << node << " was not killed";
    EXPECT_EQ(FlowOf(NodeOf(status, node)), kUpgraded) << node;
    EXPECT_EQ(NodeOf(status, node)["currentVersion"].String(), DemoOf(node).Version());
    EXPECT_EQ(FlowOf(NodeOf(next, node)), kUpdated) << node;
    EXPECT_THAT(DemoOf(node).Starts(), ElementsAre("v1.0.0", "v2.0.0", "v2.0.0"));
  }
}

TEST_F(Crashes, ABrokerCrashLosesAndRepeatsMessages) {
  ChangeJob job = ChangeJob::Upgrade("once", "v2.0.0").On({"edge-1"});
  ExpectOnOne(ChangeJob::Upgrade("earlier", "v1.0.0"), "Successful Check");
  // The paused agent has not read the task when the broker, which has acknowledged it, dies.
  rig_.Pause("edge-1");
  Apply(job);
  ASSERT_TRUE(Eventually([&] { return !RetainedTopics(stack_, "edgejobs/v1/nodes/+/tasks/#").empty(); }));
  rig_.Kill("broker");
  rig_.Pause("bridge");
  rig_.Start("broker");
  rig_.Start("bridge");
  rig_.Start("edge-1");
  const Json status = AwaitPhase(stack_, job.Ref(), "Completed");

  // From here on, a task that ran again would have something to do.
  ExpectOnOne(ChangeJob::Upgrade("back", "v1.0.0").With("allowDowngrade", true), kUpgraded);
  std::set<std::string> types;
  for (const SeenMessage& message : rig_.Observer().Recent()) {
    if (!message.topic.ends_with("/once") || message.payload.empty()) continue;
    types.insert(message.Body()["type"].String());
    Publish(stack_, message.topic, message.payload);
  }
  EXPECT_THAT(types, testing::IsSupersetOf({"task", "release", "result"}));
  // Both programs have read the replays by the time that they have run a later job.
  ExpectOnOne(ChangeJob::Upgrade("later", "v1.0.0"), "Successful Check");
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v1.0.0"));
  EXPECT_EQ(StatusOf(stack_, job.Ref()).Dump(), status.Dump());
}

struct Row {
  std::string name;
  std::string target;
  std::string version;  // An upgrade's.
  StringMap fields;     // A config change's.
  // How it may end. An agent that dies on trial has failed it.
  std::vector<std::string> flows;
};

constexpr int kFirstStep = 6;
constexpr int kStride = 14;

// Each node's agent is killed at another step, through the fuse of edgejobs-test-agent.
class Kills : public Crashes, public testing::WithParamInterface<Row> {
 protected:
  std::string Fuse(const std::string& node) const { return files_.Path(node + ".fuse"); }
  std::string OwnConfig(const std::string& node) const {
    return Must(ReadFile(stack_.Path(node + "/config.yaml")));
  }

  void SetUp() override {
    const Row& row = GetParam();
    if (row.target == "self" && !row.version.empty())
      PushAgent(row.version, row.flows.size() == 1 ? "exit 1" : ":");
    for (const std::string& node : kNodes) {
      Replace(node, "parts/" + node + ".argv", "/edgejobs-edgecore\n", "/edgejobs-test-agent\n");
      rig_.Wrap(node, {"EDGEJOBS_TEST_FUSE=" + Fuse(node)});
      // This also has the config put back afterwards.
      Replace(node, node + "/config.yaml", "startTimeout: 10",
              row.flows.size() == 1 ? "startTimeout: 2" : "startTimeout: 60");
      rig_.Start(node);
    }
  }

  ChangeJob Job() const {
    const Row& row = GetParam();
    const std::string name = "killed";
    StringMap fields = row.fields;
    if (fields.contains("broker")) fields["broker"] += std::to_string(FreePort());
    ChangeJob job = row.version.empty()    ? ChangeJob::Update(name, fields)
                    : row.target == "self" ? UpgradeSelf(name, row.version)
                                           : ChangeJob::Upgrade(name, row.version);
    return job.With("target", row.target).On(kNodes).With("concurrency", 3).With("failureTolerate", "1");
  }

  // The fixture checks the demo service.
  void ExpectTrue(const std::string& node, JsonView entry, const std::string& config_before) const {
    const Row& row = GetParam();
    EXPECT_THAT(row.flows, testing::Contains(FlowOf(entry))) << entry.Dump();
    const bool changed = entry["phase"].String() == "Successful";
    if (row.target == "self") {
      EXPECT_EQ(OwnConfig(node) != config_before, changed && row.version.empty());
      ExpectAgentVersion(node, changed && !row.version.empty() ? row.version : Version());
    }
    if (row.version.empty()) return;
    const std::string_view first = row.target == "self" ? Version() : "v1.0.0";
    EXPECT_EQ(entry["currentVersion"].String(), changed ? row.version : first);
  }
};

TEST_P(Kills, LeaveTheNodeWholeAndTheStatusTrue) {
  // Each --gtest_repeat moves the three steps on by one.
  static std::map<std::string, int> rounds;
  int step = 1 + (kFirstStep + rounds[GetParam().name]++) % kStride;
  StringMap configs;
  for (const std::string& node : kNodes) {
    configs[node] = OwnConfig(node);
    Must(ReplaceFile(Fuse(node), std::to_string(step), kPublicFile));
    step += kStride;
  }
  const Json status = FinishWithRestarts(Job());
  EXPECT_EQ(Must(ReadFile(Fuse("edge-1"))), "0") << "no agent died";
  for (const std::string& node : kNodes) {
    SCOPED_TRACE(node);
    Must(ReplaceFile(Fuse(node), "0", kPublicFile));
    stack_.Start(node);
    ExpectTrue(node, NodeOf(status, node), configs[node]);
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Kills,
    testing::Values(
        Row{"DemoUpgrade", "demo", "v2.0.0", {}, {kUpgraded}},
        Row{"DemoUpgradeRollBack", "demo", "v3.0.0", {}, {kUpgradeUndone}},
        Row{"DemoUpdate", "demo", "", {{"greeting", "hi"}}, {kUpdated}},
        Row{"DemoUpdateRollBack", "demo", "", {{"greeting", "sick"}}, {kUpdateUndone}},
        Row{"SelfUpgrade", "self", "v2.0.0", {}, {kUpgraded, kUpgradeUndone}},
        Row{"SelfUpgradeRollBack", "self", "v5.0.0", {}, {kUpgradeUndone}},
        Row{"SelfUpdate", "self", "", {{"parallelPulls", "2"}}, {kUpdated, kUpdateUndone}},
        Row{"SelfUpdateRollBack", "self", "", {{"broker", "mqtts://127.0.0.1:"}}, {kUpdateUndone}}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace edgejobs::test
