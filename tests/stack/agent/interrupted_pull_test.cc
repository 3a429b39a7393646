#include <gmock/gmock.h>

#include "tests/stack/agent/node_stack.h"
#include "tests/support/action_rig.h"
#include "tests/support/proxy.h"

namespace edgejobs::test {
namespace {

constexpr size_t kLayerBytes = size_t{4} << 20;
constexpr size_t kStallBytes = size_t{3} << 20;

// Starts with a pull that has stalled in the middle of its layer.
class InterruptedPullTest : public testing::Test {
 protected:
  void SetUp() override {
    leases_before_ = Leases();
    direct_ = NewImage(kLayerBytes);
    image_ = proxy_.Address() + direct_.substr(direct_.find('/'));
    proxy_.Stall(kStallBytes);
    rig_.StartPull("job", {image_});
    ASSERT_TRUE(rig_.Until([&] { return rig_.latest.bytes >= int64_t{2} << 20; }));
  }

  void ExpectSuccessWithoutARetryAfterARestart() {
    ASSERT_TRUE(rig_.Until([&] { return rig_.runtime.outages > 0 || !rig_.verdicts.empty(); }));
    proxy_.Pass();
    stack_.Start("containerd-1");
    EXPECT_EQ(rig_.Await("job").reason, "");
    EXPECT_TRUE(stack_.HasImage(kNode, image_));
    ExpectResumedAndNothingLeft();
  }

  void ExpectResumedAndNothingLeft() const {
    EXPECT_LT(proxy_.BytesToClients(), kLayerBytes + kStallBytes - (size_t{1} << 20));
    EXPECT_EQ(Leases(), leases_before_);
  }

  std::string Leases() const { return stack_.MustCtr(kNode, {"leases", "list", "--quiet"}); }

  // Breaks the download for good: containerd reconnects by itself as long as it can.
  void CutOff() {
    proxy_.Refuse();
    proxy_.Cut();
  }

  const Stack& stack_ = NodeStack();
  Proxy proxy_{stack_.Env("REGISTRY")};
  ActionRig rig_{{stack_.RuntimeSocket(kNode)}};
  std::string leases_before_;
  std::string direct_;
  std::string image_;
};

TEST_F(InterruptedPullTest, BytesAreCountedWhileThePullRuns) {
  ASSERT_TRUE(rig_.Until([&] { return rig_.bytes >= int64_t{1} << 20; }));
  EXPECT_TRUE(rig_.verdicts.empty());
  EXPECT_FALSE(rig_.latest.ended);
  EXPECT_GE(rig_.latest.total_bytes, kLayerBytes);
  proxy_.Pass();
  EXPECT_TRUE(rig_.Await("job").succeeded);
}

TEST_F(InterruptedPullTest, StoppingEndsTheDownloadAndTheNextJobRuns) {
  // The others are idle, and containerd keeps them for a while.
  const int connections = proxy_.OpenConnections();
  rig_.performer.Stop({{"job", 1}});
  EXPECT_TRUE(rig_.Until([&] { return proxy_.OpenConnections() < connections; }));
  proxy_.Pass();
  rig_.StartPull("next", {NewImage()});
  EXPECT_TRUE(rig_.Await("next").succeeded);
  EXPECT_TRUE(rig_.verdicts.empty());
  EXPECT_FALSE(stack_.HasImage(kNode, image_));
}

TEST_F(InterruptedPullTest, ALaterRunResumesWithinADay) {
  rig_.performer.Stop({{"job", 1}});
  EXPECT_THAT(stack_.MustCtr(kNode, {"leases", "list"}), testing::HasSubstr("containerd.io/gc.expire="));
  // A removal makes containerd collect whatever no lease holds.
  const std::string other = NewImage();
  ASSERT_TRUE(rig_.Pull({other}).succeeded);
  ASSERT_TRUE(rig_.Perform({.remove_images = {other}}).succeeded);
  proxy_.Pass();
  EXPECT_TRUE(rig_.Pull({image_}).succeeded);
  ExpectResumedAndNothingLeft();
}

TEST_F(InterruptedPullTest, PullsOfOneImageAndOfItsLayerAllSucceed) {
  rig_.StartPull("same", {image_});
  rig_.StartPull("layer", {direct_});
  ASSERT_TRUE(rig_.Until([&] { return rig_.runtime.in_flight == 3; }));
  proxy_.Pass();
  for (const char* job : {"job", "same", "layer"}) EXPECT_EQ(rig_.Await(job).reason, "");
  EXPECT_EQ(Leases(), leases_before_);
}

TEST_F(InterruptedPullTest, OnlyAnAttemptWithoutProgressUsesUpARetry) {
  CutOff();
  EXPECT_FALSE(rig_.Await("job").succeeded);
  EXPECT_EQ(rig_.runtime.pulls.size(), 2);
  proxy_.Pass();
  EXPECT_TRUE(rig_.Pull({image_}).succeeded);
  ExpectResumedAndNothingLeft();
}

TEST_F(InterruptedPullTest, AFailureWithoutTheBrokerWaitsForIt) {
  rig_.performer.SetConnected(false);
  CutOff();
  ASSERT_TRUE(rig_.Until([&] { return rig_.runtime.in_flight == 0; }));
  rig_.StartPull("other", {NewImage()});
  EXPECT_TRUE(rig_.Await("other").succeeded);
  EXPECT_EQ(std::ranges::count(rig_.runtime.pulls, image_), 1);
  proxy_.Pass();
  rig_.performer.SetConnected(true);
  EXPECT_EQ(rig_.Await("job").reason, "");
}

TEST_F(InterruptedPullTest, ALayerThatFailsAtItsEndIsNeitherKeptNorTriedForEver) {
  const std::string image = NewImage(kLayerBytes);
  const Json manifest =
      Must(Json::Parse(MustRun({"skopeo", "inspect", "--raw", "--tls-verify=false", "docker://" + image})));
  const std::string hex = manifest["layers"].At(0)["digest"].String().substr(7);
  const std::string path = stack_.Path(
      fmt::format("registry/data/docker/registry/v2/blobs/sha256/{}/{}/data", hex.substr(0, 2), hex));
  const std::string layer = Must(ReadFile(path));
  std::string corrupt = layer;
  corrupt[kStallBytes] ^= 1;
  ASSERT_TRUE(ReplaceFile(path, corrupt, kPublicFile));
  rig_.StartPull("corrupt", {image});
  EXPECT_THAT(rig_.Await("corrupt").reason, testing::HasSubstr("unexpected commit digest"));
  EXPECT_EQ(std::ranges::count(rig_.runtime.pulls, image), 2);

  ASSERT_TRUE(ReplaceFile(path, layer, kPublicFile));
  rig_.StartPull("mended", {image});
  EXPECT_EQ(rig_.Await("mended").reason, "");
}

TEST_F(InterruptedPullTest, AKilledRuntimeUsesUpNoRetry) {
  stack_.Kill("containerd-1");
  ExpectSuccessWithoutARetryAfterARestart();
}

TEST_F(InterruptedPullTest, AStoppedRuntimeUsesUpNoRetry) {
  stack_.Stop("containerd-1");
  ExpectSuccessWithoutARetryAfterARestart();
}

}  // namespace
}  // namespace edgejobs::test
