// Digests, pins, removals and the disk.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>

#include "tests/stack/agent/node_stack.h"
#include "tests/support/action_rig.h"
#include "tests/support/proxy.h"
#include "tests/support/raw_image.h"

namespace edgejobs::test {
namespace {

using protocol::ImageRecord;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr int64_t kMiB = 1 << 20;

class ImagesTest : public testing::Test {
 protected:
  // Of a task with one image, which must succeed.
  ImageRecord RecordOf(const protocol::TaskSpec& spec) {
    const runner::Verdict verdict = rig_.Perform(spec);
    EXPECT_EQ(verdict.reason, "");
    return verdict.images.at(0);
  }

  bool Has(const std::string& image) const { return stack_.HasImage(kNode, image); }

  // CRI shows an image as pinned if any of its names is.
  bool IsPinned(const std::string& digest) const {
    return stack_.MustCtr(kNode, {"images", "list", "target.digest==" + digest}).find("pinned=pinned") !=
           std::string::npos;
  }

  // As the kubelet does for a pod with `imagePullPolicy: Always`.
  void PullForAPod(const std::string& image) {
    std::optional<Result<>> pulled;
    const auto call =
        rig_.runtime.PullImage(image, {}, "", [&](Result<> outcome) { pulled = std::move(outcome); });
    ASSERT_TRUE(rig_.Until([&] { return pulled.has_value(); }));
    Must(*pulled);
  }

  const Stack& stack_ = NodeStack();
  ActionRig rig_{{stack_.RuntimeSocket(kNode)}};
};

TEST_F(ImagesTest, AQuickPullHasItsBytesAndAPresentImageItsDigest) {
  const std::string image = NewImage(5000);
  const ImageRecord pulled = RecordOf({.images = {image}});
  EXPECT_EQ(pulled.digest, stack_.DigestOf(image));
  EXPECT_GE(pulled.bytes, 5000);
  EXPECT_EQ(pulled.total_bytes, pulled.bytes);
  EXPECT_EQ(RecordOf({.images = {image}}),
            (ImageRecord{.image = image, .succeeded = true, .digest = pulled.digest}));
  EXPECT_EQ(RecordOf({.images = {image + "@" + pulled.digest}, .pull_always = true}).digest, pulled.digest);
  EXPECT_EQ(rig_.runtime.pulls.size(), 1);
}

TEST_F(ImagesTest, LayersThatTheNodeHadAreNotCounted) {
  const std::string demo = stack_.Env("REGISTRY") + "/demo/";
  const int64_t with_base = RecordOf({.images = {demo + "app:v1"}}).bytes;
  const ImageRecord second = RecordOf({.images = {demo + "sidecar:v1"}});
  EXPECT_GT(second.bytes, 0);
  EXPECT_LT(second.total_bytes, with_base / 10);
}

TEST_F(ImagesTest, AlwaysFollowsATagAndADigestHoldsIt) {
  const std::string tag = stack_.PushImage("moving:latest");
  const std::string untagged = tag.substr(0, tag.rfind(':'));
  const std::string first = stack_.DigestOf(tag);
  const std::string second = stack_.DigestOf(stack_.PushImage("moving:latest"));
  EXPECT_EQ(RecordOf({.images = {untagged}, .image_digests = {first}}).digest, first);
  EXPECT_TRUE(Has(tag));
  EXPECT_EQ(RecordOf({.images = {tag}, .pull_always = true}).digest, second);
  EXPECT_EQ(RecordOf({.images = {tag}, .pull_always = true}).total_bytes, 0);

  rig_.runtime.pulls.clear();
  EXPECT_EQ(RecordOf({.images = {tag}, .pull_always = true, .image_digests = {first}}).digest, first);
  EXPECT_EQ(RecordOf({.images = {tag}, .image_digests = {first}}).digest, first);
  EXPECT_THAT(rig_.runtime.pulls, IsEmpty());
}

TEST_F(ImagesTest, APinIsALabelAndGoesWithTheImage) {
  const std::string image = NewImage();
  const ImageRecord pinned = RecordOf({.images = {image}, .pin = true});
  EXPECT_EQ(pinned.pinned, stack_.MustCtr(kNode, {"version"}).find(" 1.6.") == std::string::npos);
  EXPECT_THAT(stack_.MustCtr(kNode, {"images", "list", "name==" + image}),
              HasSubstr("io.cri-containerd.pinned=pinned"));
  EXPECT_FALSE(RecordOf({.remove_images = {image}}).absent);
  EXPECT_THAT(stack_.MustCtr(kNode, {"images", "list"}), Not(HasSubstr(pinned.digest)));
  EXPECT_TRUE(RecordOf({.remove_images = {image}}).absent);
}

TEST_F(ImagesTest, APinOutlastsPullsAndFollowsItsTag) {
  const std::string tag = stack_.PushImage("followed:v1");
  const std::string first = RecordOf({.images = {tag}, .pin = true}).digest;
  RecordOf({.images = {tag}, .pull_always = true});
  PullForAPod(tag);
  PullForAPod(tag + "@" + first);
  EXPECT_TRUE(IsPinned(first));

  stack_.PushImage("followed:v1");
  const std::string second = RecordOf({.images = {tag}, .pull_always = true}).digest;
  EXPECT_TRUE(IsPinned(second));
  EXPECT_FALSE(IsPinned(first));

  const std::string third = stack_.DigestOf(stack_.PushImage("followed:v1"));
  PullForAPod(tag);
  ActionRig restarted({stack_.RuntimeSocket(kNode)}, {.pin_interval = 10ms});
  EXPECT_TRUE(restarted.Until([&] { return !IsPinned(second); }));
  EXPECT_TRUE(IsPinned(third));
}

TEST_F(ImagesTest, AnImageStaysPinnedWhileAnyOfItsPinnedTagsDoes) {
  const std::string image = NewImage();
  const std::string digest = RecordOf({.images = {image}}).digest;
  RecordOf({.images = {image + "-a", image + "-b"}, .pin = true, .image_digests = {digest, digest}});
  PullForAPod(image);
  RecordOf({.remove_images = {image + "-a"}});
  EXPECT_THAT(stack_.MustCtr(kNode, {"images", "list", "name~=^sha256:,target.digest==" + digest}),
              HasSubstr("pinned=pinned"));
  RecordOf({.remove_images = {image + "-b"}});
  EXPECT_FALSE(IsPinned(digest));
  EXPECT_TRUE(Has(image));
}

TEST_F(ImagesTest, APatternIsNotRemoved) {
  EXPECT_THAT(rig_.Perform({.remove_images = {"big:*"}}).reason, HasSubstr("patterns are not supported"));
}

TEST_F(ImagesTest, AChartIsNoImageHoweverOftenItIsTried) {
  const std::string chart =
      PushRaw(stack_, "chart:v1", {.layers = {{{"/Chart.yaml", "till"}}}, .is_chart = true});
  EXPECT_THAT(rig_.Pull({chart}, 1).reason, HasSubstr("not a container image"));
  EXPECT_FALSE(Has(chart));
  stack_.MustCtr(kNode, {"content", "fetch", "--plain-http", chart});
  EXPECT_FALSE(rig_.Pull({chart}, 1).succeeded);
  EXPECT_FALSE(RecordOf({.remove_images = {chart}}).absent);
  EXPECT_FALSE(Has(chart));
}

TEST_F(ImagesTest, AnImageForAnotherProcessorFailsUnlessThatIsEmulated) {
  const std::string image =
      PushRaw(stack_, "foreign:v1", {.layers = {{{"/a", "a"}}}, .architecture = "s390x"});
  const TempDir proc;
  ActionRig rig({stack_.RuntimeSocket(kNode)}, {.check = {.proc = proc.Path()}});
  EXPECT_THAT(rig.Pull({image}, 2).reason, HasSubstr("built for linux/s390x, and this node is linux/"));
  EXPECT_EQ(rig.runtime.pulls.size(), 1);
  EXPECT_FALSE(Has(image));

  proc.Write("sys/fs/binfmt_misc/qemu-s390x", "enabled\n");
  const runner::Verdict verdict = rig.Pull({image});
  EXPECT_EQ(verdict.reason, "");
  EXPECT_THAT(verdict.images.at(0).reason, HasSubstr("under emulation"));
}

TEST_F(ImagesTest, NothingIsPulledForAKubeletThatHasAnotherRuntime) {
  const std::string image = NewImage();
  ActionRig rig({stack_.RuntimeSocket(kNode)}, {.pre_pull_refusal = "not containerd"});
  EXPECT_THAT(rig.Pull({image}).reason, HasSubstr("not containerd"));
  EXPECT_FALSE(Has(image));
}

TEST_F(ImagesTest, AnImageThatLacksALayerIsPulledAgain) {
  const std::string image = NewImage();
  stack_.MustCtr(kNode, {"content", "fetch", "--plain-http", image});
  const Json manifest = Must(Json::Parse(stack_.MustCtr(kNode, {"content", "get", stack_.DigestOf(image)})));
  stack_.MustCtr(kNode, {"content", "delete", manifest["layers"].At(0)["digest"].String()});
  EXPECT_GT(RecordOf({.images = {image}}).bytes, 0);
}

TEST_F(ImagesTest, AnImageThatAContainerUsesStays) {
  const std::string used = NewImage();
  const std::string unused = NewImage();
  ASSERT_TRUE(rig_.Pull({used, unused}).succeeded);
  const std::string snapshotter =
      Exists(stack_.Path("edge-1/containerd/root/io.containerd.snapshotter.v1.overlayfs/metadata.db"))
          ? "overlayfs"
          : "native";
  stack_.MustCtr(kNode, {"containers", "create", "--snapshotter", snapshotter, used, "till", "/random"});
  EXPECT_EQ(rig_.Perform({.remove_images = {used, unused}}).reason,
            "cannot remove " + used + ": container till uses it; remove that first");
  EXPECT_TRUE(Has(used));
  EXPECT_FALSE(Has(unused));
  stack_.MustCtr(kNode, {"containers", "delete", "till"});
}

TEST_F(ImagesTest, ARemovalSparesOtherNamesAndTheJobsOwnImages) {
  const std::string image = NewImage();
  const std::string by_digest = image + "@" + RecordOf({.images = {image}}).digest;
  const std::string alias = image + "-alias";
  RecordOf({.images = {alias}, .image_digests = {stack_.DigestOf(image)}});
  RecordOf({.remove_images = {alias}});
  EXPECT_FALSE(Has(alias));
  for (const std::string& name : {image, by_digest}) {
    EXPECT_THAT(rig_.Perform({.images = {image}, .remove_images = {name}}).reason,
                HasSubstr("this job pulls"));
  }
  EXPECT_TRUE(Has(image));
}

TEST_F(ImagesTest, APullThatCannotFitOrCrowdsAKubeletFailsAndLeavesNothing) {
  // In a mount namespace of the test's own, nothing stays mounted if the test dies.
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    GTEST_SKIP() << "cannot make a mount namespace";
  }
  const Stack small({.only = "containerd"});
  const std::string root = small.Path("edge-1/containerd/root");
  small.Stop("containerd-1");
  ASSERT_EQ(mount("tmpfs", root.c_str(), "tmpfs", 0, "size=12m"), 0);
  small.Start("containerd-1");

  Proxy proxy(stack_.Env("REGISTRY"));
  const std::string direct = NewImage(8 * kMiB);
  proxy.Stall(2 * kMiB);
  const TempDir proc;
  ActionRig rig({small.RuntimeSocket(kNode)}, {.check = {.proc = proc.Path()}});
  EXPECT_THAT(rig.Pull({proxy.Address() + direct.substr(direct.find('/'))}).reason,
              testing::ContainsRegex(R"(not enough disk space: at least [4-6]\.[0-9] MiB is missing)"));
  EXPECT_EQ(rig.runtime.pulls.size(), 1);
  EXPECT_EQ(small.MustCtr(kNode, {"leases", "list", "--quiet"}), "");

  // Its manifest shows a few KiB, and it unpacks to seven eighths of the disk.
  const std::string swelling =
      PushRaw(stack_, "swelling:v1", {.layers = {{{"/zeros", std::string(21 * kMiB / 2, '0')}}}});
  proc.Write("7/comm", "kubelet\n");
  EXPECT_THAT(rig.Pull({swelling}).reason, HasSubstr("(minFreeDiskPercent is 15)"));
  EXPECT_FALSE(small.HasImage(kNode, swelling));
  ActionRig strict({small.RuntimeSocket(kNode)}, {.min_free_disk_percent = 90});
  EXPECT_THAT(strict.Pull({NewImage(kMiB)}).reason, HasSubstr("(minFreeDiskPercent is 90)"));
  proc.Write("7/comm", "sshd\n");
  EXPECT_EQ(rig.Pull({swelling}).reason, "");
  small.Stop("containerd-1");
  EXPECT_EQ(umount2(root.c_str(), MNT_DETACH), 0);
}

TEST_F(ImagesTest, ARetryRefusesAnImageThatArrivedAfterItsPullWasCancelledForLackOfRoom) {
  const std::string image = NewImage();
  ActionRig strict({stack_.RuntimeSocket(kNode)},
                   {.retry_backoff = {5ms, 20ms}, .min_free_disk_percent = 100});
  strict.runtime.after_next_removal = [&] { PullForAPod(image); };
  EXPECT_THAT(strict.Pull({image}, /*retry_times=*/1).reason, HasSubstr("(minFreeDiskPercent is 100)"));
  EXPECT_EQ(strict.runtime.pulls.size(), 2);
  EXPECT_FALSE(Has(image));
}

}  // namespace
}  // namespace edgejobs::test
