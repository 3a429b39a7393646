// Reading an upgrade's files out of an image, however containerd keeps it.
#include "edgecore/containerd/image_files.h"

#include <gmock/gmock.h>

#include <regex>
#include <thread>

#include "edgecore/containerd/mounts.h"
#include "tests/stack/agent/node_stack.h"
#include "tests/support/action_rig.h"
#include "tests/support/raw_image.h"

namespace edgejobs::test {
namespace {

// Its lowest layer has /app/first and /app/gone, each layer has its own /app/last, and the top deletes
// /app/gone.
std::string PushLayers(const std::string& name, int count, bool in_index = false) {
  RawImage image{.layers = {{{"/app/first", name}, {"/app/gone", ""}}}, .in_index = in_index};
  for (int layer = 2; layer <= count; ++layer) image.layers.push_back({{"/app/last", std::to_string(layer)}});
  image.layers.back().emplace("/app/.wh.gone", "");
  return PushRaw(NodeStack(), name, image);
}

// Does what an upgrade does, after a collection, and gives all that is in /app.
StringMap PullAndRead(const Stack& node, const std::string& image) {
  ActionRig rig({node.RuntimeSocket(kNode)});
  EXPECT_EQ(rig.Pull({image}).reason, "");
  node.MustCtr(kNode, {"leases", "create", "--id", "collect"});
  node.MustCtr(kNode, {"leases", "delete", "--sync", "collect"});
  containerd::ImageFiles reader({node.RuntimeSocket(kNode)}, {});
  StringMap files;
  Must(reader.Read(Must(reader.Find(image)), {.files_in = "/app"},
                   [&](const std::string& path, const Descriptor& file) {
                     files[path] = Must(ReadFile(fmt::format("/proc/self/fd/{}", file.Get())));
                     return Result<>();
                   }));
  return files;
}

// A containerd of its own, with an edited config.
void Reconfigure(const Stack& node, const std::function<std::string(std::string)>& edit) {
  const std::string path = node.Path("edge-1/containerd.toml");
  node.Stop("containerd-1");
  Must(ReplaceFile(path, edit(Must(ReadFile(path))), kPublicFile));
  node.Start("containerd-1");
}

TEST(ImageFiles, ComeFromAnImageOfTheMostLayers) {
  EXPECT_EQ(PullAndRead(NodeStack(), PushLayers("deep:v1", 127)),
            (StringMap{{"/app/first", "deep:v1"}, {"/app/last", "127"}}));
}

TEST(ImageFiles, ComeFromAnImageThatWasNeverUnpackedWithNoRegistry) {
  const std::string image = PushLayers("packed:v1", 3, /*in_index=*/true);
  const std::string offline = "127.0.0.1:1/packed:v1";
  NodeStack().MustCtr(kNode, {"content", "fetch", "--plain-http", image});
  NodeStack().MustCtr(kNode, {"images", "tag", image, offline});
  ASSERT_TRUE(Eventually([&] {
    return NodeStack().MustCtr(kNode, {"images", "list", "name==" + offline}).find("=managed") !=
           std::string::npos;
  }));
  EXPECT_EQ(PullAndRead(NodeStack(), offline), (StringMap{{"/app/first", "packed:v1"}, {"/app/last", "3"}}));
}

TEST(ImageFiles, ComeFromTheNativeSnapshotterAndFromOneWithItsOwnRoot) {
  const Stack node({.only = "containerd"});
  const std::string image = PushLayers("elsewhere:v1", 3);
  const StringMap files{{"/app/first", "elsewhere:v1"}, {"/app/last", "3"}};
  Reconfigure(node, [&](const std::string& config) {
    return fmt::format("{0}\n[plugins.'io.containerd.snapshotter.v1.overlayfs']\nroot_path = '{1}'\n", config,
                       node.Path("layers"));
  });
  EXPECT_EQ(PullAndRead(node, image), files);

  Reconfigure(node, [](const std::string& config) {
    return std::regex_replace(config, std::regex("snapshotter = .overlayfs."), "snapshotter = 'native'");
  });
  EXPECT_EQ(PullAndRead(node, image), files);
  EXPECT_EQ(PullAndRead(node, PushLayers("native:v1", 2)),
            (StringMap{{"/app/first", "native:v1"}, {"/app/last", "2"}}));
  EXPECT_THAT(node.MustCtr(kNode, {"snapshots", "--snapshotter", "native", "list"}),
              testing::HasSubstr("Committed"));
}

// containerd 2.2 describes an erofs image like this: a file system for each layer, and an overlay of them
// all.
TEST(ImageFiles, ComeFromAStackOfFileSystemsInFiles) {
  const TempDir folder;
  folder.Write("0/top", "top");
  folder.Write("1/top", "hidden");
  folder.Write("1/bottom", "bottom");
  std::vector<containerd::Mount> mounts;
  for (const std::string layer : {"0", "1"}) {
    MustRun({"mke2fs", "-q", "-t", "ext2", "-d", folder.Path(layer), folder.Path(layer + ".img"), "1M"});
    mounts.push_back({"ext2", folder.Path(layer + ".img"), {"ro", "loop"}});
  }
  if (!Exists("/dev/loop-control")) GTEST_SKIP() << "this machine has no loop devices";
  const auto read = [&](const containerd::Mount& last) {
    std::vector<containerd::Mount> all = mounts;
    all.push_back(last);
    std::string text;
    std::thread([&] {
      const Result<> entered = containerd::EnterSnapshot(all);
      text = entered ? ReadFile("/top").value_or("") + " " + ReadFile("/bottom").value_or("")
                     : entered.error().message;
    }).join();
    return text;
  };
  EXPECT_EQ(read({"format/mkdir/overlay", "overlay", {"lowerdir={{ overlay 0 1 }}"}}), "top bottom");
  EXPECT_EQ(read({"format/bind", "{{ mount 1 }}", {"ro", "rbind"}}), "hidden bottom");
  EXPECT_THAT(read({"format/bind", "{{ mount 2 }}"}), testing::HasSubstr("does not know"));
}

}  // namespace
}  // namespace edgejobs::test
