// Which nodes a job gets, and the jobs that cannot run.
#include "broker-bridge/api/edge_node.h"
#include "common/base/yaml.h"
#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

constexpr const char* kEdgeLabel = "node-role.kubernetes.io/edge";

class Selection : public EndToEnd {
 protected:
  PrePull Selecting(const std::string& name, std::string_view selector) const {
    return PrePull(name, {Image()}).With("labelSelector", Must(ParseYaml(selector))).With("concurrency", 3);
  }

  // Jobs and nodes reach the bridge on separate watches, so a job could overtake the node made before it.
  void AwaitBridgeSees(std::string_view selector) {
    ASSERT_TRUE(Eventually([&] {
      const PrePull probe = Selecting(fmt::format("probe-{}", ++probes_), selector);
      Apply(probe);
      const auto begun = [](JsonView status) { return status.Exists(); };
      return AwaitStatus(stack_, probe.Name(), "a status", begun)["run"].Integer() == 1;
    }));
  }

 private:
  int probes_ = 0;
};

TEST_F(Selection, ASelectorSeesTheLabelsOfTheEdgeNodeAndOfItsNode) {
  AddGuest("kiosk", {"--label", "region=north", "--label", "tier=gold"});
  AddNode("edge-2", {{"region", "north"}});
  AddNode("cloud-worker", {{"region", "north"}});
  AddNode("edge-3", {{"region", "south"}});
  AwaitBridgeSees("matchLabels: {region: south}");

  const std::map<std::string, std::vector<std::string>> cases = {
      {"{}", {"edge-1", "edge-2", "edge-3", "kiosk"}},
      {"matchLabels: {region: north}", {"edge-2", "kiosk"}},
      {"matchExpressions: [{key: region, operator: In, values: [south, west]}]", {"edge-3"}},
      {"matchExpressions: [{key: region, operator: NotIn, values: [north]}]", {"edge-1", "edge-3"}},
      {"matchExpressions: [{key: tier, operator: Exists}]", {"kiosk"}},
      {"{matchLabels: {region: north, node-role.kubernetes.io/agent: ''},"
       " matchExpressions: [{key: tier, operator: DoesNotExist}]}",
       {"edge-2"}},
  };
  int number = 0;
  for (const auto& [selector, nodes] : cases) {
    StringMap expected;
    for (const std::string& node : nodes) expected[node] = "Successful";
    const Json status = RunTo("Completed", Selecting(fmt::format("select-{}", ++number), selector));
    EXPECT_EQ(NodeStates(status), expected) << selector;
  }
}

TEST_F(Selection, ASelectedEdgeNodeThatIsNotEnrolledFails) {
  AddNode("stranger", {{kEdgeLabel, ""}, {"site", "quay"}});
  AwaitBridgeSees("matchLabels: {site: quay}");
  const Json status = RunTo("Failure", Selecting("all", "matchLabels: {node-role.kubernetes.io/edge: ''}"));
  EXPECT_EQ(status["summary"]["progress"].String(), "3/4");
  EXPECT_THAT(NodeOf(status, "stranger")["reason"].String(), HasSubstr("kubectl edgejobs enroll"));
}

TEST_F(Selection, UnusableNodesAreListedWithDifferentReasons) {
  AddNode("hq-worker");
  AddNode("edge-1", {{"site", "mill"}});
  AwaitBridgeSees("matchLabels: {site: mill}");
  const Json status =
      RunTo("Completed",
            PrePull("mill", {Image()}).On({"edge-1", "mill-typo", "hq-worker"}).With("failureTolerate", "1"));
  EXPECT_EQ(NodeStates(status), (StringMap{{"edge-1", "Successful"},
                                           {"mill-typo", "Failure/NotFound"},
                                           {"hq-worker", "Failure/NotEdgeNode"}}));
  EXPECT_THAT(NodeOf(status, "mill-typo")["reason"].String(), HasSubstr("not found"));
  EXPECT_THAT(NodeOf(status, "hq-worker")["reason"].String(), HasSubstr("not an edge node"));
}

TEST_F(Selection, AJobThatCannotRunFailsAndSaysWhy) {
  const auto on_one_node = [&](const char* name) { return PrePull(name, {Image()}).On({"edge-1"}); };
  const std::vector<std::pair<PrePull, std::string>> cases = {
      {PrePull("cannot-1", {}).On({"edge-1"}), "no images"},
      {on_one_node("cannot-2").With("failureTolerate", "some"), "failureTolerate"},
      {on_one_node("cannot-3").With("failureTolerate", "0,1"), "comma"},
      {on_one_node("cannot-4").With("imageSecrets", "login"), "namespace/name"},
      {Selecting("cannot-5", "{}").On({"edge-1"}), "both nodeNames and labelSelector"},
      {PrePull("cannot-6", {Image()}), "neither nodeNames nor labelSelector"},
      {Selecting("cannot-7", "matchLabels: {planet: mars}"), "matches no edge node"},
      {Selecting("cannot-8", "matchExpressions: [{key: a, operator: Near}]"), "Near"},
  };
  const MqttObserver observer(stack_);
  for (const auto& [job, cause] : cases) {
    const Json status = RunTo("Failure", job);
    EXPECT_THAT(status["reason"].String(), HasSubstr(cause));
    EXPECT_EQ(status["conditions"].At(0)["reason"].String(), "CannotRun") << cause;
  }
  observer.CatchUp();
  EXPECT_THAT(observer.OfType("task", "/cannot-"), IsEmpty());

  Apply(on_one_node("cannot-1"));
  stack_.MustKubectl({"wait", "--for=condition=Complete", "imageprepulljob/cannot-1", "--timeout=80s"});
}

TEST_F(Selection, ARunKeepsItsImagesAndNodes) {
  Registry& registry = StalledRegistry();
  Apply(PrePull("fixed", {registry.Image()}).On({"edge-1", "edge-2"}));
  registry.AwaitPulls(1);
  Apply(PrePull("fixed", {registry.Image("demo/sidecar:v1")}).On({"edge-3"}));
  const Json first = AwaitNode("fixed", "edge-2", "Pending/Paused");
  EXPECT_EQ(NodeStates(first), (StringMap{{"edge-1", "InProgress"}, {"edge-2", "Pending/Paused"}}));
  EXPECT_THAT(first["task"]["images"].Strings(), ElementsAre(registry.Image()));
  registry.Pass();

  const Json second = AwaitPhase("fixed", "Completed");
  EXPECT_EQ(second["run"].Integer(), 2);
  EXPECT_EQ(NodeStates(second), (StringMap{{"edge-3", "Successful"}}));
  EXPECT_TRUE(stack_.HasImage("edge-1", registry.Image()));
  EXPECT_FALSE(stack_.HasImage("edge-1", registry.Image("demo/sidecar:v1")));
  EXPECT_TRUE(stack_.HasImage("edge-3", registry.Image("demo/sidecar:v1")));
  AwaitNoRetainedTask();
}

}  // namespace
}  // namespace edgejobs::test
