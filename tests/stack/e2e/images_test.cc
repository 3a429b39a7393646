// Pull policy, digests, progress, resuming, pins and removals, from the manifest to the node and back.
#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

JsonView ImageOn(JsonView status, std::string_view node, size_t place = 0) {
  return NodeOf(status, node)["imageStatus"].At(place);
}

class Images : public EndToEnd {
 protected:
  // What the node's containerd has under the name.
  std::string Listing(const std::string& node, const std::string& image) const {
    return stack_.MustCtr(node, {"images", "list", "name==" + image});
  }

  // Pushes new content under the name, and gives its digest.
  std::string Push(std::string_view name) const { return stack_.DigestOf(stack_.PushImage(name)); }

  Registry& registry_ = NewRegistry();
};

TEST_F(Images, OnlyAlwaysFetchesATagThatMoved) {
  const std::string first = Push("always:v1");
  const auto digest_after = [&](const std::string& job, const char* policy) {
    const Json status =
        RunTo("Completed", PrePull(job, {Image("always:v1")}).On({"edge-1"}).With("imagePullPolicy", policy));
    return ImageOn(status, "edge-1")["digest"].String();
  };
  EXPECT_EQ(digest_after("first", "IfNotPresent"), first);
  const std::string second = Push("always:v1");
  EXPECT_EQ(digest_after("present", "IfNotPresent"), first);
  EXPECT_EQ(digest_after("always", "Always"), second);
}

TEST_F(Images, ATagMovedBetweenTwoNodesPullsLeavesBothWithTheFirstDigest) {
  constexpr std::string_view kName = "moving:v1";
  const std::string image = registry_.Image(kName);
  Push(kName);
  RunTo("Completed", PrePull("older", {image}).On({"edge-2"}));
  const std::string first = Push(kName);

  Stop("edge-2");
  Apply(PrePull("one-digest", {image}).On({"edge-1", "edge-2"}).With("resolveDigests", true));
  AwaitNode("one-digest", "edge-1", "Successful");
  ASSERT_NE(Push(kName), first);
  Start("edge-2");
  const Json status = AwaitPhase("one-digest", "Completed");
  for (const char* node : {"edge-1", "edge-2"}) {
    EXPECT_EQ(ImageOn(status, node)["digest"].String(), first);
    EXPECT_THAT(Listing(node, image), HasSubstr(first));
  }
}

TEST_F(Images, DigestsAreResolvedWithTheJobsSecretAndThroughAnOutage) {
  Registry& closed = NewRegistry("PRIVATE_REGISTRY");
  const auto job = [&](const std::string& name) {
    return PrePull(name, {closed.Image()}).On({"edge-1"}).With("resolveDigests", true);
  };
  EXPECT_THAT(RunTo("Failure", job("no-login"))["reason"].String(),
              ::testing::AllOf(HasSubstr(closed.Image()), HasSubstr("401")));

  stack_.MustKubectl({"create", "secret", "docker-registry", "resolving", "--docker-server", closed.Address(),
                      "--docker-username", stack_.Env("REGISTRY_USER"), "--docker-password",
                      stack_.Env("REGISTRY_PASSWORD")});
  closed.FailNext(1);
  const Json status = RunTo("Completed", job("login").With("imageSecrets", "default/resolving"));
  EXPECT_EQ(ImageOn(status, "edge-1")["digest"].String(), stack_.DigestOf(Image()));
}

TEST_F(Images, APullCutAtFourFifthsShowsItsProgressAndResumes) {
  constexpr int64_t kImageBytes = 20 * kMiB;
  constexpr int64_t kCutBytes = kImageBytes * 8 / 10;
  stack_.PushImage("large:v1", kImageBytes);
  const std::string leases = stack_.MustCtr("edge-1", {"leases", "list", "--quiet"});
  registry_.Stall(kCutBytes);
  Apply(PrePull("cut", {registry_.Image("large:v1")}).On({"edge-1"}));
  const Json midway = AwaitStatus(stack_, "cut", "progress", [](JsonView status) {
    return ImageOn(status, "edge-1")["bytes"].Integer() >= kCutBytes - 2 * kMiB;
  });
  EXPECT_GE(ImageOn(midway, "edge-1")["totalBytes"].Integer(), kImageBytes);
  EXPECT_EQ(midway["summary"]["bytes"].Integer(), ImageOn(midway, "edge-1")["bytes"].Integer());

  Kill("edge-1");
  Kill("containerd-1");
  registry_.Cut();
  ASSERT_TRUE(Eventually([&] { return registry_.OpenConnections() == 0; }));
  const size_t sent_before = registry_.BytesToClients();
  registry_.Pass();
  Start("containerd-1");
  Start("edge-1");
  const Json status = AwaitPhase("cut", "Completed");
  EXPECT_LT(registry_.BytesToClients() - sent_before, kImageBytes * 4 / 10);
  EXPECT_EQ(status["summary"]["bytes"].Integer(), ImageOn(status, "edge-1")["totalBytes"].Integer());
  EXPECT_EQ(stack_.MustCtr("edge-1", {"leases", "list", "--quiet"}), leases);
}

TEST_F(Images, APinnedImageIsLabelledAndCanBeReplaced) {
  const std::string old_image = stack_.PushImage("pinned:v1");
  const Json pinned = RunTo("Completed", PrePull("pin", {old_image}).On({"edge-1"}).With("pin", true));
  EXPECT_TRUE(ImageOn(pinned, "edge-1")["pinHonoured"].IsBool());
  EXPECT_THAT(Listing("edge-1", old_image), HasSubstr("io.cri-containerd.pinned=pinned"));

  const std::string new_image = stack_.PushImage("pinned:v2");
  const Json replaced =
      RunTo("Completed", PrePull("replace", {new_image})
                             .On({"edge-1"})
                             .With("removeImages", std::vector{old_image, Image("never:v1")}));
  EXPECT_TRUE(ImageOn(replaced, "edge-1", 1)["removed"].Bool());
  EXPECT_FALSE(ImageOn(replaced, "edge-1", 1)["absent"].Bool());
  EXPECT_TRUE(ImageOn(replaced, "edge-1", 2)["absent"].Bool());
  EXPECT_FALSE(stack_.HasImage("edge-1", old_image));

  const Json refused = RunTo(
      "Failure", PrePull("pattern", {}).On({"edge-1"}).With("removeImages", std::vector{Image("pinned:*")}));
  EXPECT_THAT(refused["reason"].String(), HasSubstr("no patterns"));
  EXPECT_TRUE(stack_.HasImage("edge-1", new_image));
}

}  // namespace
}  // namespace edgejobs::test
