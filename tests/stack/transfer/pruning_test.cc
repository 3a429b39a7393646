#include "tests/stack/transfer/fixture.h"
#include "tests/support/changes.h"

namespace edgejobs::test {
namespace {

class Pruning : public TransferTest {
 protected:
  std::string Snapshotter() const {
    return Must(ReadFile(stack_.Path("edge-1/containerd.toml"))).find("native") == std::string::npos
               ? "overlayfs"
               : "native";
  }
};

TEST_F(Pruning, SparesTheLatestAndWhatIsPinnedInUseOrAPlans) {
  PullPlainly(Push(1));
  Plugin({"pull", Push(2), "--nodes", "edge-1", "--pin"});
  PullPlainly(Push(3));
  stack_.MustCtr("edge-1",
                 {"containers", "create", "--snapshotter", Snapshotter(), Image(3), "till", "/app/" + name_});
  Plugin({"plan", name_, "--images", Push(4), "--nodes", "edge-1"});
  for (const int version : {5, 6}) PullPlainly(Push(version));
  const std::string other = PushImageBehind(registry_, stack_, name_ + "-other:v1", 1024);
  PullPlainly(other);
  CheckGuarantees();

  Plugin({"prune", registry_.Address() + "/" + name_, "--keep", "1", "--nodes", "edge-1", "--name", name_});
  for (const int version : {2, 3, 4, 6}) ExpectHas("edge-1", version);
  for (const int version : {1, 5}) EXPECT_FALSE(stack_.HasImage("edge-1", Image(version))) << version;
  EXPECT_TRUE(stack_.HasImage("edge-1", other));
  EXPECT_TRUE(
      Eventually([&] { return UnpackedFiles("edge-1").size() == (Snapshotter() == "native" ? 5 : 4); }));
  EXPECT_THAT(Plugin({"status", name_, "edge-1"}), HasSubstr("a container uses it"));
  EXPECT_THAT(Plugin({"status", name_}), HasSubstr("images removed, on all nodes together: 2"));
  stack_.MustKubectl({"delete", "nodeplans", "--all"});
}

TEST_F(Pruning, SparesTheVersionThatATargetRuns) {
  const std::string repository = registry_.Address() + "/" + name_;
  const std::string running = Demo(stack_, "edge-1").Version();
  ASSERT_TRUE(Eventually([&] {
    return stack_.Get("edgenode", "edge-1")["status"]["inventory"]["targets"].Dump().find(running) !=
           std::string::npos;
  }));
  PullPlainly(PushImageBehind(registry_, stack_, name_ + ":" + running, 1024));
  PullPlainly(Push(1));
  EXPECT_THAT(Plugin({"prune", repository, "--keep", "1", "--nodes", "edge-1"}),
              HasSubstr("no node had an old image"));
  EXPECT_TRUE(stack_.HasImage("edge-1", repository + ":" + running));
}

TEST_F(Pruning, KeepsWhatATagMovedToLastAndAKeptImageUnderAnyDigest) {
  const std::string stable = fmt::format("{}/{}:stable", registry_.Address(), name_);
  // The last two are one image, since only their compression differs.
  for (const auto& [version, compressor] :
       {std::pair(1, "gzip"), std::pair(2, "gzip"), std::pair(3, "gzip"), std::pair(3, "zstd")}) {
    PushRaw(stack_, name_ + ":stable",
            {.layers = {{{"/app/" + name_, Content(version)}}}, .compressor = compressor});
    Plugin({"pull", stable, "--always", "--nodes", "edge-1"});
  }
  Plugin({"prune", registry_.Address() + "/" + name_, "--keep", "1", "--nodes", "edge-1", "--name", name_});
  EXPECT_TRUE(stack_.HasImage("edge-1", stable));
  ASSERT_TRUE(Eventually([&] { return UnpackedFiles("edge-1").size() == 1; }));
  EXPECT_TRUE(MustRun({"cat", UnpackedFiles("edge-1").front()}) == Content(3));
}

}  // namespace
}  // namespace edgejobs::test
