#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

// Every job's status is packed, as that of a job past 20,000 nodes is.
class NodeSets : public EndToEnd {
 protected:
  void SetUp() override {
    stack_.Configure("bridge", "groupedNodesMax", "0");
    Stop("bridge");
    Start("bridge");
  }
  void TearDown() override {
    stack_.Configure("bridge", "groupedNodesMax", "");
    Stop("bridge");
    EndToEnd::TearDown();
  }

  std::vector<std::string> Sets() const {
    return Words(stack_.MustKubectl({"get", "nodesets", "-o", "jsonpath={.items[*].metadata.name}"}));
  }
  static std::string SetOf(JsonView status) { return status["packedNodes"]["sets"].At(0)["name"].String(); }

  // As the plugin shows them.
  StringMap Phases(const std::string& job) const {
    const Json shown = Must(Json::Parse(stack_.MustKubectl({"edgejobs", "status", job, "-o", "json"})));
    StringMap phases;
    for (const JsonView node : shown["nodes"].Items()) phases[node["name"].String()] = node["phase"].String();
    return phases;
  }
};

TEST_F(NodeSets, AJobGoesOnFromThemUnderANewBridgeAndThePluginShowsItLikeAnyOther) {
  Registry& registry = StalledRegistry();
  Apply(PrePull("large", {registry.Image()}).On({"edge-1", "edge-2", "typo"}));
  registry.AwaitPulls(1);
  const Json running = StatusOf(stack_, "large");
  EXPECT_FALSE(running["nodeGroups"].Exists());
  EXPECT_THAT(stack_.Get("nodeset", SetOf(running))["spec"]["nodeNames"].Strings(),
              ElementsAre("edge-1", "edge-2", "typo"));
  EXPECT_EQ(Phases("large"),
            (StringMap{{"edge-1", "InProgress"}, {"edge-2", "Pending"}, {"typo", "Failure"}}));

  Kill("bridge");
  registry.Pass();
  Start("bridge");
  const Outcome watched = stack_.Kubectl({"edgejobs", "watch", "large"});
  EXPECT_EQ(watched.exit_code, 1);
  EXPECT_THAT(watched.out, HasSubstr("typo"));
  EXPECT_EQ(Phases("large"),
            (StringMap{{"edge-1", "Successful"}, {"edge-2", "Successful"}, {"typo", "Failure"}}));

  stack_.MustKubectl({"patch", kPrePullJobs, "large", "--type=merge", "-p",
                      R"({"spec":{"imagePrePullTemplate":{"nodeNames":["edge-1","edge-2","edge-3"]}}})"});
  stack_.MustKubectl({"edgejobs", "retry", "large", "--wait"});
  EXPECT_EQ(Phases("large").at("edge-3"), "Successful");
  const std::vector<std::string> latest{SetOf(StatusOf(stack_, "large"))};
  EXPECT_TRUE(Eventually([&] { return Sets() == latest; }));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "retry", "large"}).err, HasSubstr("there is nothing to retry"));

  Delete("large");
  EXPECT_TRUE(Eventually([&] { return Sets().empty(); }));
}

TEST_F(NodeSets, OneCannotBeEditedAndIsMadeAgainIfItIsDeletedUnderARunningJob) {
  Registry& registry = StalledRegistry();
  Apply(PrePull("large", {registry.Image()}).On({"edge-1"}));
  registry.AwaitPulls(1);
  const std::string set = SetOf(StatusOf(stack_, "large"));
  EXPECT_EQ(stack_.Get("nodeset", set)["metadata"]["ownerReferences"].At(0)["uid"].String(),
            stack_.Get(kPrePullJobs, "large")["metadata"]["uid"].String());
  EXPECT_THAT(
      stack_.Kubectl({"patch", "nodeset", set, "--type=merge", "-p", R"({"spec":{"nodeNames":["x"]}})"}).err,
      HasSubstr("a NodeSet cannot be changed"));

  stack_.MustKubectl({"delete", "nodeset", set, "--wait=false"});
  EXPECT_TRUE(Eventually([&] { return Sets() == std::vector{set}; }));
  registry.Pass();
  AwaitPhase("large", "Completed");
  EXPECT_EQ(Phases("large"), (StringMap{{"edge-1", "Successful"}}));

  Stop("bridge");
  stack_.MustKubectl({"delete", "nodeset", set});
  for (const std::string argument : {"--output=json", "edge-1"}) {
    const Outcome shown = stack_.Kubectl({"edgejobs", "status", "large", argument});
    EXPECT_EQ(shown.exit_code, 1);
    EXPECT_THAT(shown.err, HasSubstr(set + "\" is missing"));
  }
  Start("bridge");
  Delete("large");
  EXPECT_TRUE(Eventually([&] { return Sets().empty(); }));
}

}  // namespace
}  // namespace edgejobs::test
