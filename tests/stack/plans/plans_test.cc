#include "tests/stack/plans/fixture.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

int plans_made = 0;

class Plans : public ThreeNodes {
 protected:
  // `fields` are YAML, for the demo of all nodes.
  void Plan(std::string_view fields) const {
    stack_.Apply(PlanManifest(
        name_,
        fmt::format("{{target: demo, nodeNames: [edge-1, edge-2, edge-3], concurrency: 3, {}}}", fields)));
  }
  Json AwaitAll(int64_t nodes = 3) const { return AwaitMatching(stack_, name_, nodes); }

  void ExpectStarts(const std::vector<std::string>& versions) const {
    for (const std::string& node : nodes_) EXPECT_EQ(DemoOf(node).Starts(), versions) << node;
  }

  // The fleet is on v2.0.0, and the cluster's plan says v1.0.0.
  void ExpectNoChangeUntilResumed() const {
    const std::string reason = AwaitPlanPhase(stack_, name_, "Restored")["reason"].String();
    EXPECT_THAT(reason, HasSubstr("kubectl edgejobs resume nodeplan/" + name_));
    stack_.Kill("bridge");
    stack_.Start("bridge");
    // A change that had begun would make this one wait.
    ChangeJob probe = ChangeJob::Update("probe", {{"greeting", "probe"}}).On(nodes_);
    stack_.Apply(probe.With("concurrency", 3).Manifest());
    AwaitPhase(stack_, probe.Ref(), "Completed");
    AwaitPlan(stack_, name_, "three nodes that wait",
              [](JsonView status) { return status["summary"]["waiting"].Integer() == 3; });
    ExpectStarts({"v1.0.0", "v2.0.0", "v2.0.0"});

    Plugin({"resume", "nodeplan/" + name_});
    AwaitAll();
    ExpectStarts({"v1.0.0", "v2.0.0", "v2.0.0", "v1.0.0"});
  }

  // Nodes remember the revisions of each name.
  const std::string name_ = fmt::format("tills-{}", ++plans_made);
};

TEST_F(Plans, ANodeThatWasOffThroughABadRevisionAndItsUndoStartsOnceOnTheRightVersion) {
  const std::string staged = "rollout: {stages: [{nodes: 1}]}, ";
  TurnOff("edge-3");
  Plan(staged + "version: v2.0.0");
  EXPECT_EQ(DifferingNodes(AwaitAll(2)), (StringMap{{"edge-3", "Offline"}}));

  Plan(staged + "version: v3.0.0");
  const Json stopped = AwaitPlanPhase(stack_, name_, "Stopped");
  EXPECT_EQ(DifferingNodes(stopped),
            (StringMap{{"edge-1", "Failed"}, {"edge-2", "Waiting"}, {"edge-3", "Offline"}}));
  Plugin({"undo", "nodeplan/" + name_});
  const Json undone = AwaitAll(2);
  EXPECT_EQ(undone["revisions"].At(2)["undoTo"].Integer(), 1);

  stack_.Start("edge-3");
  AwaitAll();
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v3.0.0", "v2.0.0"));
  EXPECT_THAT(DemoOf("edge-2").Starts(), ElementsAre("v1.0.0", "v2.0.0"));
  EXPECT_THAT(DemoOf("edge-3").Starts(), ElementsAre("v1.0.0", "v2.0.0"));
}

TEST_F(Plans, AReplacedDeviceAndChangesByHandArePutRightWithoutFurtherJobs) {
  const std::string image = stack_.PushImage("kept:v1");
  const Demo first = DemoOf("edge-1");
  const std::string old_program = Must(ReadFile(first.Path("service")));
  Plan(fmt::format("version: v2.0.0, updateFields: {{greeting: planned}}, images: ['{}'], pin: true", image));
  AwaitAll();
  const std::string jobs = stack_.MustKubectl({"get", "edgejobs", "-o", "name"});
  const std::string config = Must(ReadFile(DemoOf("edge-3").Path("config.yaml")));

  Must(ReplaceFile(first.Path("service"), old_program, 0755));
  DemoOf("edge-2").ReplaceDevice();
  Must(
      ReplaceFile(DemoOf("edge-3").Path("config.yaml"), Replaced(config, "planned", "by hand"), kPublicFile));
  stack_.RemoveImages("edge-3");
  for (const std::string& node : nodes_) {
    const Demo demo = DemoOf(node);
    EXPECT_TRUE(Eventually([&] {
      return demo.Version() == "v2.0.0" && demo.Config().find("planned") != std::string::npos &&
             demo.IsWhole() && stack_.HasImage(node, image);
    })) << node;
  }
  AwaitAll();
  EXPECT_EQ(stack_.MustKubectl({"get", "edgejobs", "-o", "name"}), jobs);

  Must(ReplaceFile(first.Path("service"), old_program, 0755));
  const Json again = AwaitPlanPhase(stack_, name_, "Degraded");
  EXPECT_EQ(DifferingNodes(again), (StringMap{{"edge-1", "Drifted"}}));
  EXPECT_THAT(again["differing"].At(0)["reason"].String(),
              HasSubstr("has demo v1.0.0; it has drifted again"));
}

TEST_F(Plans, ADumpOfEverythingChangesNoDeviceUntilThePlanIsResumed) {
  Plan("version: v1.0.0");
  AwaitAll();
  const std::string dump = stack_.MustKubectl({"get", "nodeplans,edgejobs", "-o", "yaml"});
  const std::string nodes = stack_.MustKubectl({"get", "revocations,edgenodes", "-o", "yaml"});
  Plan("version: v2.0.0");
  AwaitAll();

  stack_.Stop("bridge");
  stack_.MustKubectl({"delete", "nodeplans,edgejobs", "--all"});
  stack_.MustKubectl({"replace", "--force", "-f", "-"}, nodes);
  stack_.Apply(dump);
  stack_.Start("bridge");
  ExpectNoChangeUntilResumed();
}

TEST_F(Plans, AnEtcdSnapshotChangesNoDeviceUntilThePlanIsResumed) {
  Plan("version: v1.0.0");
  AwaitAll();
  stack_.CopyWhileEtcdIsDown("etcd", "etcd-snapshot");
  Plan("version: v2.0.0");
  AwaitAll();
  stack_.CopyWhileEtcdIsDown("etcd-snapshot", "etcd");
  ExpectNoChangeUntilResumed();
}

TEST_F(Plans, ASnapshotOfAPlanThatWasDeletedSinceUndoesNoLaterJob) {
  Plan("version: v1.0.0");
  AwaitAll();
  stack_.CopyWhileEtcdIsDown("etcd", "etcd-snapshot");
  stack_.MustKubectl({"delete", "nodeplan", name_});
  ChangeJob later = ChangeJob::Upgrade("later", "v2.0.0").On(nodes_).With("concurrency", 3);
  stack_.Apply(later.Manifest());
  AwaitPhase(stack_, later.Ref(), "Completed");
  stack_.Stop("bridge");
  stack_.CopyWhileEtcdIsDown("etcd-snapshot", "etcd");
  stack_.Start("bridge");
  ExpectNoChangeUntilResumed();
}

TEST_F(Plans, AnInventoryShowsTheDeviceAndADeadService) {
  const std::string image = stack_.PushImage("listed:v1");
  stack_.Apply(PrePull("listed", {image}).On({"edge-1"}).With("pin", true).Manifest());
  AwaitPhase(stack_, "listed", "Completed");
  stack_.Kill(DemoOf("edge-1").Part());
  AwaitTarget("edge-1", "v1.0.0", /*healthy=*/false);

  const Json inventory = InventoryOf("edge-1");
  const Json listed = Json::Object({{"name", image}, {"digest", stack_.DigestOf(image)}, {"pinned", true}});
  EXPECT_THAT(inventory["images"].Dump(), HasSubstr(listed.Dump()));
  EXPECT_EQ(inventory["system"]["kernel"].String(), Trim(MustRun({"uname", "-r"})));
  EXPECT_THAT(inventory["system"]["runtime"].String(), HasSubstr("containerd"));
  EXPECT_GT(inventory["disk"]["imagesPercent"].Integer(), 0);
  EXPECT_GT(inventory["disk"]["statePercent"].Integer(), 0);
}

TEST_F(Plans, TheApiServerRefusesAPlanWithoutWorkOrNodes) {
  const auto refusal = [&](std::string_view spec) {
    return stack_.Kubectl({"apply", "-f", "-"}, PlanManifest(name_, spec)).err;
  };
  EXPECT_THAT(refusal("{nodeNames: [edge-1]}"), HasSubstr("give images, version, or config values or files"));
  EXPECT_THAT(refusal("{version: v2.0.0}"), HasSubstr("give either nodeNames or labelSelector"));
  Plan("version: v2.0.0, rollout: {window: {timeZone: Mars/Olympus}}");
  EXPECT_THAT(AwaitPlanPhase(stack_, name_, "Invalid")["reason"].String(), HasSubstr("Mars/Olympus"));
}

}  // namespace
}  // namespace edgejobs::test
