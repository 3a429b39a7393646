#include <gmock/gmock.h>

#include "common/base/yaml.h"
#include "tests/support/changes.h"
#include "tests/support/must.h"

// The plugin's commands for plans and for the inventory, on a stack of two nodes. Each test leaves the nodes
// at v1.0.0.
namespace edgejobs::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const Stack& SharedStack() {
  static const Stack stack({.nodes = 2});
  return stack;
}

class PlanCommands : public testing::Test {
 protected:
  void SetUp() override { AwaitListed("--target demo --version v1.0.0", "edge-1\nedge-2\n"); }
  void TearDown() override {
    stack_.MustKubectl(Words("delete nodeplans --all"));
    stack_.MustKubectl(Words("delete ippj,nuj,cuj --all --wait=false"));
    for (const char* node : {"edge-1", "edge-2"}) Demo(stack_, node).Reset();
  }

  Outcome Plugin(const std::string& line) const { return stack_.Kubectl(Words("edgejobs " + line)); }
  std::string MustPlugin(const std::string& line) const {
    return stack_.MustKubectl(Words("edgejobs " + line));
  }
  // For a command that follows a plan, which a fault could keep from ever ending.
  Outcome Following(const std::string& line) const { return Plugin(line + " --timeout 80"); }

  void AwaitListed(const std::string& filter, const std::string& names) const {
    ASSERT_TRUE(Eventually([&] { return MustPlugin("nodes -o name " + filter) == names; }))
        << MustPlugin("nodes -o wide");
  }
  Json Status() const { return Must(Json::Parse(MustPlugin("status nodeplan/tills -o json"))); }
  void AwaitPlanPhase(std::string_view phase) const {
    ASSERT_TRUE(Eventually([&] { return Status()["phase"].String() == phase; })) << Status().Dump();
  }

  const Stack& stack_ = SharedStack();
};

MATCHER(Succeeds, "") {
  *result_listener << arg.out << arg.err;
  return arg.exit_code == 0;
}

TEST_F(PlanCommands, ABadRevisionStopsAndUndoGoesBack) {
  const Outcome created = Following("plan tills --all --target demo --version v2.0.0 --canary 1");
  ASSERT_THAT(created, Succeeds());
  EXPECT_THAT(created.out,
              AllOf(StartsWith("nodeplan.edgejobs.io/tills created\n"), HasSubstr("Ready: 2/2")));
  EXPECT_EQ(Demo(stack_, "edge-2").Version(), "v2.0.0");
  EXPECT_THAT(Following("plan tills --version v2.0.0").out,
              StartsWith("nodeplan.edgejobs.io/tills unchanged\n"));
  ASSERT_TRUE(
      Eventually([&] { return MustPlugin("history tills").find("rolled out") != std::string::npos; }));

  const Outcome bad = Following("plan tills --version v3.0.0");
  EXPECT_EQ(bad.exit_code, 1) << bad.out;
  EXPECT_THAT(bad.err, HasSubstr("NodePlan tills is Stopped"));
  EXPECT_THAT(Plugin("resume plan/tills").err, HasSubstr("not paused, but stopped"));

  ASSERT_THAT(Following("undo tills"), Succeeds());
  EXPECT_THAT(Words(MustPlugin("history nodeplan/tills"), '\n'),
              ElementsAre(StartsWith("REVISION"), ContainsRegex("^1 .*rolled out +demo v2.0.0"),
                          ContainsRegex("^2 .*stopped +demo v3.0.0"),
                          ContainsRegex("^3 .*current, undo to 1.*demo v2.0.0")));

  MustPlugin("plan tills --concurrency 2 --no-wait");
  EXPECT_THAT(stack_.Get("nodeplan", "tills")["metadata"]["annotations"].Dump(), Not(HasSubstr("undo-to")));
}

TEST_F(PlanCommands, IsSteeredThroughThePlanAndNotItsJob) {
  MustPlugin("plan tills --all --target demo --set greeting=planned --canary 1 --canary-pause --no-wait");
  AwaitPlanPhase("Paused");
  EXPECT_EQ(Plugin("watch nodeplans/tills --timeout 1").exit_code, 3);
  const std::string job = Status()["jobs"].At(0)["name"].String();
  EXPECT_THAT(Plugin("resume " + job).err, HasSubstr("run `kubectl edgejobs resume nodeplan/tills`"));
  EXPECT_THAT(Plugin("cancel nodeplan/tills").err, HasSubstr("takes a job"));
  EXPECT_THAT(Plugin("status tills").err, HasSubstr("write nodeplan/tills"));
  EXPECT_THAT(MustPlugin("__complete resume n"), StartsWith("nodeplan/tills\t"));
  EXPECT_EQ(MustPlugin("__complete undo t"), "tills\n:4\n");

  MustPlugin("pause nodeplan/tills");
  ASSERT_THAT(Following("resume nodeplan/tills --wait"), Succeeds());
  EXPECT_THAT(Demo(stack_, "edge-2").Config(), HasSubstr("planned"));
  EXPECT_THAT(Plugin("resume nodeplan/tills").err, HasSubstr("it is not paused"));
  EXPECT_EQ(stack_.Get("nodeplan", "tills")["spec"]["rollout"]["resume"].Integer(), 1);
}

TEST_F(PlanCommands, ACancelledJobStopsItsRevisionUntilARetry) {
  MustPlugin("plan tills --nodes edge-1 --target demo --version v2.0.0 --require-confirmation --no-wait");
  ASSERT_TRUE(Eventually([&] { return Status()["jobs"].At(0).Exists(); }));
  const std::string job = Status()["jobs"].At(0)["name"].String();
  MustPlugin("cancel " + job);
  EXPECT_THAT(Following("watch nodeplan/tills").err, HasSubstr("is Stopped"));

  MustPlugin("plan tills --require-confirmation=false --no-wait");
  ASSERT_THAT(Following("retry nodeplan/tills --wait"), Succeeds());
  EXPECT_EQ(Demo(stack_, "edge-1").Version(), "v2.0.0");
}

TEST_F(PlanCommands, ADryRunSaysWhichNodesWouldChange) {
  const std::string line = "plan tills --nodes edge-1,nobody --target demo --version v2.0.0 --dry-run";
  const Outcome dry = Plugin(line);
  EXPECT_THAT(Words(dry.err, '\n'),
              ElementsAre(HasSubstr("2 nodes: 1 to change"), StartsWith("NODE"),
                          ContainsRegex("edge-1 +Online +would change: has demo v1.0.0"),
                          ContainsRegex("nobody .*would fail")));
  EXPECT_EQ(MustPlugin(line + "=server"), dry.out);
  EXPECT_EQ(stack_.MustKubectl(Words("get nodeplans -o name")), "");

  stack_.Apply(Plugin("plan tills --all --target demo --version v1.0.0 --dry-run").out);
  const Outcome edit = Plugin("plan tills --version v2.0.0 --dry-run=server");
  EXPECT_THAT(edit.err, HasSubstr("2 nodes: 2 to change"));
  EXPECT_EQ(Must(ParseYaml(edit.out))["spec"]["target"].String(), "demo");
  EXPECT_EQ(stack_.Get("nodeplan", "tills")["spec"]["version"].String(), "v1.0.0");
}

TEST_F(PlanCommands, WarnsOfMistypedNodesAndOfValuesThatAnUndoLeaves) {
  EXPECT_THAT(Plugin("plan tills --nodes egde-1,edge-2 --target demo --version v1.0.0 --no-wait").err,
              HasSubstr("not enrolled: egde-1\n"));
  EXPECT_THAT(Following("plan tills -l shpo=a").err, HasSubstr("selects no enrolled node"));
  EXPECT_THAT(Following("plan tills --set theme=dark --unset greting").err,
              HasSubstr("no value for greting"));
  EXPECT_THAT(Following("undo tills").err, HasSubstr("nodes keep their values of theme"));
}

TEST_F(PlanCommands, WarnsOfAJobThatAPlanWouldUndo) {
  ASSERT_THAT(Following("plan tills --nodes edge-1 --target demo --version v1.0.0"), Succeeds());
  const auto warning = [&](const std::string& flags) {
    return Plugin("upgrade v2.0.0 --paused --no-wait " + flags).err;
  };
  EXPECT_THAT(warning("--all --target demo"),
              HasSubstr("nodeplan/tills keeps the version v1.0.0 on edge-1, and"));
  EXPECT_EQ(warning("--nodes edge-2 --target demo"), "");
  EXPECT_EQ(warning("--all --target self"), "");
}

TEST_F(PlanCommands, TheInventoryShowsVersionsImagesAndADeadService) {
  const std::string image = stack_.PushImage("listed:v1");
  MustPlugin("pull " + image + " --nodes edge-2");
  MustPlugin("upgrade v2.0.0 --target demo --nodes edge-2");
  Demo(stack_, "edge-1").MakeUnfit("v1.0.0");
  AwaitListed("--unhealthy", "edge-1\n");
  AwaitListed("--target demo --version v2.0.0 --has-image " + image, "edge-2\n");

  EXPECT_EQ(MustPlugin("nodes -o name --lacks-image " + image), "edge-1\n");
  EXPECT_THAT(MustPlugin("nodes edge-1"), HasSubstr("demo is unhealthy"));
  EXPECT_THAT(MustPlugin("nodes -o csv"), ContainsRegex("\nedge-1,true,.*Unhealthy.*demo=v1.0.0"));
  for (const char* line : {"nodes -o json", "nodes --offline-for 1d -o json", "inventory -o json"}) {
    const std::string printed = MustPlugin(line);
    EXPECT_EQ(printed, MustRun({"jq", "--indent", "4", "."}, printed));
  }
  EXPECT_EQ(Must(ParseYaml(MustPlugin("nodes -o yaml"))).Dump(),
            Must(Json::Parse(MustPlugin("nodes -o json"))).Dump());
  EXPECT_THAT(Words(MustPlugin("inventory --target demo"), '\n'),
              ElementsAre(StartsWith("TARGET"), ContainsRegex("demo +v2.0.0 +1 +0 +0"),
                          ContainsRegex("demo +v1.0.0 +1 +1 +0"), StartsWith("STRAGGLER"),
                          ContainsRegex("edge-1 +demo +v1.0.0 +Unhealthy")));
  EXPECT_THAT(MustPlugin("inventory -o csv"), ContainsRegex("\nedge-2,demo,v2.0.0,true,[^,]+,true,false\n"));
}

}  // namespace
}  // namespace edgejobs::test
