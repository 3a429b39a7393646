// `kubectl edgejobs delta`, and patches on the node.
#include "common/registry/patch_list.h"
#include "tests/stack/transfer/fixture.h"

namespace edgejobs::test {
namespace {

class Deltas : public TransferTest {
 protected:
  // The nodes get the first version, and the registry a patch for the second.
  void Prepare(const std::string& nodes = "edge-1") {
    PullPlainly(Push(1), nodes);
    Plugin({"delta", Push(2), "--base", Image(1)});
    CountFromNow();
  }

  PrePull PatchedJob(int version, const std::vector<std::string>& nodes = {"edge-1"}) const {
    return Job(Image(version), nodes).WithTransfer("deltas", true);
  }

  std::string PatchListTag() const {
    const std::vector<std::string> tags = repository_.Tags();
    return *std::ranges::find_if(tags, [](const std::string& tag) { return !tag.starts_with('v'); });
  }
  std::string PathOfPatch() const {
    return repository_.PathOfBlob(repository_.ManifestOf(PatchListTag())["layers"].At(0)["digest"].String());
  }
  // Publishes these bytes in the patch's place, under their own digest.
  void ReplacePatch(const std::string& bytes) const {
    Json list = repository_.ManifestOf(PatchListTag());
    Json patch = repository_.AddBlob(registry::kPatchType, bytes);
    list.Set("layers", Json::Array({patch.Set("annotations", list["layers"].At(0)["annotations"])}));
    repository_.Tag(PatchListTag(), repository_.AddManifest(registry::kManifestType, list));
  }

  void ExpectFallback(std::string_view cause) const {
    EXPECT_THAT(NoteOf(RunToSuccess(PatchedJob(2))), testing::AllOf(HasSubstr("took"), HasSubstr(cause)));
    ExpectHas("edge-1", 2);
    EXPECT_EQ(UnpackedFiles("edge-1").size(), 2);
    EXPECT_THAT(Plugin({"status", name_}), HasSubstr(cause));
  }
};

TEST_F(Deltas, RebuildAnImageUnderItsOwnDigestAndThenTheNext) {
  // The second layer never changes, and the third deletes a file of it.
  const RawImage rest{
      .layers = {{{"/etc/kept", RandomBytes(kFileBytes, 7)}, {"/etc/gone", "x"}}, {{"/etc/.wh.gone", ""}}},
      .in_index = true};
  PullPlainly(Push(1, rest));
  for (const int version : {2, 3}) {
    EXPECT_THAT(Plugin({"delta", Push(version, rest), "--base", Image(version - 1)}), HasSubstr("pushed"));
    CountFromNow();
    const Json entry = NodeOf(RunToSuccess(PatchedJob(version).With("pin", true)), "edge-1");
    ExpectHas("edge-1", version);
    EXPECT_LT(RegistryBytes(), kMetadataBytesMax);
    EXPECT_EQ(entry["imageStatus"].At(0)["digest"].String(),
              stack_.DigestOf(fmt::format("{}/{}:v{}", stack_.Env("REGISTRY"), name_, version)));
    EXPECT_GT(entry["transfer"]["savedBytes"].Integer(), kFileBytes - kMetadataBytesMax);
    EXPECT_EQ(entry["transfer"]["note"].String(), "");
    stack_.MustKubectl({"delete", kPrePullJobs, name_});
  }
  CheckGuarantees();
  // Nothing but the image itself holds the snapshots now.
  rig_.Kill("containerd-1");
  rig_.Start("containerd-1");
  stack_.MustCtr("edge-1", {"images", "remove", "--sync", Image(1), Image(2)});
  ExpectHas("edge-1", 3);
  EXPECT_THAT(stack_.MustCtr("edge-1", {"images", "list", "name==" + Image(3)}), HasSubstr("pinned"));
}

// containerd also still has a tar that was deleted since its last collection.
TEST_F(Deltas, RebuildATarThatContainerdHasForAnotherNamespace) {
  Prepare();
  const std::string tar = MustRun({"zcat", repository_.PathOfBlob(LayerOf(2))});
  const Argv content{"ctr", "--address", stack_.RuntimeSocket("edge-1"), "--namespace", "other", "content"};
  // Until it has the label, a collection may take it.
  ASSERT_TRUE(Eventually([&] {
    MustRun(Concat(content, {"ingest", name_}), tar);
    return test::Run(Concat(content, {"label", "sha256:" + Sha256Hex(tar), "containerd.io/gc.root=kept"}))
               .exit_code == 0;
  }));
  EXPECT_EQ(NoteOf(RunToSuccess(PatchedJob(2))), "");
  ExpectHas("edge-1", 2);
  EXPECT_LT(RegistryBytes(), kMetadataBytesMax);
}

TEST_F(Deltas, RebuildOnAWholeSiteFromOnePatch) {
  Prepare("edge-1,edge-2,edge-3");
  RunToSuccess(PatchedJob(2, NodeNames(kNodes)).WithTransfer("siteLabel", "site"));
  for (const std::string& node : NodeNames(kNodes)) ExpectHas(node, 2);
  EXPECT_EQ(
      registry_.Requests("GET /v2/" + name_ + "/blobs/sha256:" + BaseNameOf(DirectoryOf(PathOfPatch()))), 1);
  EXPECT_LT(RegistryBytes(), 2 * kMetadataBytesMax);
}

TEST_F(Deltas, ANodeWithoutTheBaseGetsTheLayerThoughItsPeerHasOnlyThePatch) {
  Prepare();
  const Json status = RunToSuccess(PatchedJob(2, NodeNames(kNodes)).WithTransfer("siteLabel", "site"));
  for (const std::string& node : NodeNames(kNodes)) ExpectHas(node, 2);
  EXPECT_THAT(NoteOf(status, "edge-2"), HasSubstr("has none of the images"));
  EXPECT_LT(RegistryBytes(), kFileBytes + 2 * kMetadataBytesMax);
}

TEST_F(Deltas, TheBasesComeFromTheInventoryAndGoToAnotherRepository) {
  PullPlainly(Push(1));
  ASSERT_TRUE(Eventually([&] {
    return Plugin({"nodes", "--has-image", Image(1), "-o", "name"}).find("edge-1") != std::string::npos;
  }));
  const Argv delta{"delta",        Push(2, {.compressor = "zstd"}),
                   "--repository", registry_.Address() + "/patches",
                   "-o",           "json"};
  for (const char* state : {"pushed", "present"})
    EXPECT_EQ(Must(Json::Parse(Plugin(delta)))["layers"].At(0)["state"].String(), state);
  EXPECT_EQ(repository_.Tags().size(), 2);
  CountFromNow();
  Plugin({"pull", Image(2), "--nodes", "edge-1", "--delta-repository", registry_.Address() + "/patches"});
  ExpectHas("edge-1", 2);
  EXPECT_LT(RegistryBytes(), kMetadataBytesMax);
}

TEST_F(Deltas, APatchThatSavesLittleAndADryRunPushNothing) {
  PushRaw(stack_, name_ + ":v9", {.layers = {{{"/app/" + name_, RandomBytes(kFileBytes, 999)}}}});
  EXPECT_THAT(Plugin({"delta", Image(9), "--base", Push(1)}), HasSubstr("saves little"));
  EXPECT_THAT(Plugin({"delta", Push(2), "--base", Image(1), "--dry-run"}), HasSubstr("not pushed"));
  EXPECT_EQ(repository_.Tags().size(), 3);
}

TEST_F(Deltas, AWrongPatchEndsInTheRightImage) {
  Prepare();
  const std::string for_second = MustRun({"cat", PathOfPatch()});
  std::string blocks = MustRun({"xz", "--decompress"}, for_second);
  blocks.back() ^= 1;
  ReplacePatch(MustRun({"xz"}, blocks));
  ExpectFallback("does not give the layer");
}

TEST_F(Deltas, ATruncatedPatchEndsInTheRightImage) {
  Prepare();
  ReplacePatch(MustRun({"head", "--bytes=5000", PathOfPatch()}));
  ExpectFallback("ends too soon");
}

TEST_F(Deltas, AnOversizedPatchIsNotEvenFetched) {
  Prepare();
  ReplacePatch(RandomBytes(2 * kFileBytes, 1));
  ExpectFallback("too large");
  EXPECT_LT(RegistryBytes(), kFileBytes + kMetadataBytesMax);
}

TEST_F(Deltas, APatchThatTheRegistryHasLostEndsInTheRightImage) {
  Prepare();
  MustRun({"rm", PathOfPatch()});
  ExpectFallback("its patch failed");
  EXPECT_THAT(Plugin({"delta", Image(2), "--base", "v1"}), HasSubstr("pushed"));
  EXPECT_TRUE(Exists(PathOfPatch()));
}

TEST_F(Deltas, AnImageWithoutPatchesSaysWhereTheyWereSought) {
  PullPlainly(Push(1));
  Push(2);
  ExpectFallback(fmt::format("no patches for the image are in {}/{}", registry_.Address(), name_));
}

TEST_F(Deltas, ADamagedBaseEndsInTheRightImage) {
  Prepare();
  MustRun({"tee", UnpackedFiles("edge-1").at(0)}, WithRunsReplaced(Content(1), 1, 99));
  ExpectFallback("the old image is damaged");
}

TEST_F(Deltas, ALinkInTheBaseLeadsNowhereOutsideIt) {
  Prepare();
  const TempDir outside;
  MustRun({"ln", "--symbolic", "--force", outside.Write("file", Content(1)), UnpackedFiles("edge-1").at(0)});
  EXPECT_THAT(NoteOf(RunToSuccess(PatchedJob(2))), HasSubstr("the old image has no file"));
  ExpectHas("edge-1", 2);
}

// containerd's events tell each step as it happens: the base's view, the rebuilt tar's unpacking, and its
// commit.
TEST_F(Deltas, AKillAtAnyStepLeavesNoWrongSnapshotAndNoEndlessLease) {
  PullPlainly(Push(1));
  int version = 1;
  for (const char* part : {"edge-1", "containerd-1"}) {
    for (const char* step :
         {"/snapshot/prepare", "/snapshot/commit", "/content/delete", "/images/create", ""}) {
      SCOPED_TRACE(fmt::format("{} at {}", part, step));
      ++version;
      Plugin({"delta", Push(version), "--base", Image(version - 1)});
      const Process events({"ctr", "--address", stack_.RuntimeSocket("edge-1"), "events"});
      const int blobs_before = registry_.Requests("/blobs/");
      stack_.Apply(PatchedJob(version).With("retryTimes", 2).Manifest());
      // Without a step, it is once the config and the patch are asked for.
      ASSERT_TRUE(Eventually([&] { return registry_.Requests("/blobs/") >= blobs_before + 2; }));
      ASSERT_TRUE(events.EventuallyPrints(step));
      rig_.Kill(part);
      rig_.Start(part);
      ExpectEveryLeaseExpires("edge-1");
      EXPECT_EQ(NoteOf(AwaitSuccess()), "");
      ExpectHas("edge-1", version);
      stack_.MustKubectl({"delete", kPrePullJobs, name_});
    }
  }
  EXPECT_TRUE(Eventually([&] { return std::ssize(UnpackedFiles("edge-1")) == version; }));
}

}  // namespace
}  // namespace edgejobs::test
