// What an operator sees of a job that runs its course.
#include "common/base/yaml.h"
#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

using Kubectl = EndToEnd;

// Every field of KubeEdge's must be ours too, with the same value unless that is a time, a sentence or a
// name.
void ExpectSpeltLike(JsonView theirs, JsonView ours, const std::string& path) {
  for (const auto& [key, value] : theirs.Members()) ExpectSpeltLike(value, ours[key], path + "." + key);
  ASSERT_EQ(ours.Items().size(), theirs.Items().size()) << path;
  for (size_t i = 0; i < theirs.Items().size(); ++i) ExpectSpeltLike(theirs.At(i), ours.At(i), path);
  if (!theirs.IsString()) return;
  if (path.ends_with(".time")) {
    EXPECT_THAT(ours.String(), ::testing::MatchesRegex("[0-9-]{10}T[0-9:]{8}Z")) << path;
  } else if (path.ends_with(".reason") || path.ends_with(".image") || path.ends_with(".nodeName")) {
    EXPECT_NE(ours.String(), "") << path;
  } else {
    EXPECT_EQ(ours.String(), theirs.String()) << path;
  }
}

TEST_F(Kubectl, AJobPullsOntoThreeNodesAndLeavesNoTask) {
  const std::vector<std::string> images = {stack_.PushImage("first:v1"), Image("demo/app:v2")};
  Apply(PrePull("warm", images).On(kAllNodes));
  stack_.MustKubectl({"wait", "--for=condition=Complete", "imageprepulljob/warm", "--timeout=80s"});

  const Json status = StatusOf(stack_, "warm");
  EXPECT_EQ(status["phase"].String(), "Completed");
  EXPECT_EQ(status["run"].Integer(), 1);
  EXPECT_EQ(status["observedGeneration"].Integer(), 1);
  EXPECT_LE(ParseTime(status["startTime"].String()).value(),
            ParseTime(status["completionTime"].String()).value());
  for (const std::string& node : kAllNodes) {
    EXPECT_EQ(StateOf(NodeOf(status, node)), "Successful");
    EXPECT_THAT(stack_.Images(node), ::testing::IsSupersetOf(images));
  }
  AwaitNoRetainedTask();

  for (const char* name : {"imageprepulljob", "ippj", "prepull"}) {
    const std::vector<std::string> lines = Words(stack_.MustKubectl({"get", name, "warm"}), '\n');
    EXPECT_THAT(Words(lines.at(0)), ElementsAre("NAME", "PHASE", "SUCCEEDED", "FAILED", "AGE"));
    EXPECT_THAT(Words(lines.at(1)), ElementsAre("warm", "Completed", "3/3", "0", ::testing::_));
  }
}

TEST_F(Kubectl, ListsEdgeNodesAndExplainsFields) {
  const Json status = stack_.Get("en", "edge-2")["status"];
  EXPECT_TRUE(status["online"].Bool());
  EXPECT_TRUE(ParseTime(status["since"].String()));
  EXPECT_THAT(Words(stack_.MustKubectl({"get", "edgenodes", "edge-2", "--no-headers"})),
              ElementsAre("edge-2", "true", ::testing::_, status["version"].String(),
                          status["architecture"].String(), ::testing::_));
  EXPECT_THAT(stack_.MustKubectl({"explain", "imageprepulljob.spec.imagePrePullTemplate.concurrency"}),
              HasSubstr("How many nodes work at once"));
}

TEST_F(Kubectl, RunsAJobAppliedAsV1alpha1) {
  const Json status =
      RunTo("Completed", PrePull("old-style", {Image()}).On({"edge-1"}).AsVersion("v1alpha1"));
  const std::string old_version = "imageprepulljobs.v1alpha1.operations.kubeedge.io";
  stack_.MustKubectl({"label", old_version, "old-style", "seen=yes"});
  EXPECT_EQ(stack_.Get(old_version, "old-style")["status"].Dump(), status.Dump());
}

TEST_F(Kubectl, OneMissingImageOfThreeIsNamedAndTheOthersArePulled) {
  const Registry& registry = NewRegistry();
  const std::vector<std::string> images = {registry.Image(), registry.Image("demo/missing:v1"),
                                           registry.Image("demo/sidecar:v1")};
  Apply(PrePull("gap", images).On({"edge-1"}));
  stack_.MustKubectl({"wait", "--for=condition=Failed", "imageprepulljob/gap", "--timeout=80s"});

  const Json status = StatusOf(stack_, "gap");
  const JsonView node = NodeOf(status, "edge-1");
  EXPECT_EQ(StateOf(node), "Failure/ActionFailed");
  EXPECT_THAT(node["reason"].String(), HasSubstr(images[1]));
  EXPECT_THAT(node["imageStatus"].At(1)["reason"].String(), HasSubstr("not found"));
  EXPECT_THAT(stack_.Images("edge-1"), ::testing::IsSupersetOf({images[0], images[2]}));
  AwaitNoRetainedTask();
}

TEST_F(Kubectl, StatusesHaveKubeEdgesFieldsAndSpellings) {
  if (KubeEdgeFixture("").empty()) GTEST_SKIP() << kNoFixtures;
  const std::vector<std::string> three = {Image(), Image("demo/sidecar:v1"), Image("demo/app:v2")};
  const std::vector<PrePull> jobs = {
      PrePull("success", three).On({"edge-1"}),
      PrePull("one-image-fails", {three[0], Image("demo/missing:v1"), three[2]}).On({"edge-2"}),
      PrePull("unknown-node", three).On({"edge-1", "no-such-node"}),
      PrePull("timeout-result-lost", {StalledRegistry().Image()}).On({"edge-3"}).With("timeoutSeconds", 3)};
  for (const PrePull& job : jobs) Apply(job);
  for (const PrePull& job : jobs) {
    const Json theirs = Must(ParseYaml(Must(ReadFile(KubeEdgeFixture("finished/" + job.Name() + ".yaml")))));
    ExpectSpeltLike(theirs["status"], AwaitPhase(job.Name(), theirs["status"]["phase"].String()), job.Name());
  }
}

TEST_F(Kubectl, DottedAndLongestNamesWork) {
  const std::string stem = fmt::format("{0}.{0}.{0}.{1}", std::string(63, 'a'), std::string(60, 'b'));
  const std::vector<std::string> names = {"till.shop-7.example", stem + "1", stem + "2"};
  ASSERT_EQ(names.back().size(), 253);
  for (const std::string& name : names) AddGuest(name);
  for (const std::string& name : names) Apply(PrePull(name, {Image()}).On(names).With("concurrency", 3));
  for (const std::string& name : names) {
    EXPECT_EQ(AwaitPhase(name, "Completed")["summary"]["progress"].String(), "3/3");
  }
  AwaitNoRetainedTask();
}

}  // namespace
}  // namespace edgejobs::test
