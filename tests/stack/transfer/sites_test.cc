// One download for each site, and peers that fail.
#include "common/enroll/join_file.h"
#include "edgecore/transfer/peer_identity.h"
#include "tests/stack/transfer/fixture.h"
#include "tests/support/changes.h"

namespace edgejobs::test {
namespace {

class Sites : public TransferTest {
 protected:
  // Returns once edge-1 has the image. edge-2 is to follow, and is stopped.
  void FetchOnTheFirstNode() {
    rig_.Stop("edge-2");
    AwaitOnline(stack_, "edge-2", false);
    stack_.Apply(Job(Push(1), {"edge-1", "edge-2"}).WithTransfer("siteLabel", "site").Manifest());
    AwaitNode(stack_, name_, "edge-1", "Successful");
  }

  // Returns edge-1's address, once edge-2 may ask it. It answers nothing that needs containerd.
  std::string StallThePeer() {
    FetchOnTheFirstNode();
    rig_.Pause("containerd-1");
    rig_.Start("edge-2");
    constexpr std::string_view kListens = "sharing images with the site on ";
    EXPECT_TRUE(EventuallyLogs("edge-1", kListens));
    const std::string log = Log("edge-1");
    return Words(log.substr(log.find(kListens) + kListens.size()), '\n').at(0);
  }

  void ExpectFallback(std::string_view cause) {
    EXPECT_THAT(NoteOf(AwaitSuccess(), "edge-2"),
                testing::AllOf(HasSubstr("the peer edge-1 failed"), HasSubstr(cause)));
    ExpectHas("edge-2", 1);
    rig_.Heal();
  }

  PrivateKey KeyOf(const std::string& node) const {
    return Must(ReadJoinFileWithKeys(stack_.Path(node + "/join.yaml"), /*state_directory=*/"")).node_key;
  }
};

TEST_F(Sites, ShareOneDownloadOfAnIndexWithZstdLayers) {
  Plugin({"pull", Push(1, {.in_index = true, .compressor = "zstd"}), "--name", name_, "--all",
          "--concurrency", "3", "--site-label", "site"});
  for (const std::string& node : NodeNames(kNodes)) ExpectHas(node, 1);
  EXPECT_LT(RegistryBytes(), kFileBytes + kMetadataBytesMax);
  const Json traffic = StatusOf(stack_, name_)["summary"]["transfer"];
  EXPECT_GT(traffic["peerBytes"].Integer(), 2 * kFileBytes);
  EXPECT_EQ(traffic["savedBytes"].Integer(), traffic["peerBytes"].Integer());
  EXPECT_THAT(Plugin({"status", name_}), HasSubstr("2.0 MiB from peers, 2.0 MiB saved"));
  EXPECT_THAT(MustRun({"curl", "--silent", stack_.Env("BRIDGE_HTTP") + "/metrics"}),
              testing::ContainsRegex("edgejobs_transfer_bytes_total\\{source=\"peers\"\\} [1-9]"));
  for (const std::string& node : NodeNames(kNodes)) ExpectEveryLeaseExpires(node);
  EXPECT_TRUE(Eventually([] {
    return MustRun({"ss", "--listening", "--tcp", "--processes"}).find("edgejobs-transf") ==
           std::string::npos;
  }));
}

TEST_F(Sites, AMistypedLabelGetsAWarning) {
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "pull", Push(1), "--all", "--site-label", "stie"}).err,
              HasSubstr("no selected node has the label stie"));
}

TEST_F(Sites, NodesThatWaitForTheFetcherHoldNoSlot) {
  stack_.MustKubectl({"label", "edgenode", "edge-3", "--overwrite", "site=depot"});
  registry_.Stall();
  stack_.Apply(
      Job(Push(1), NodeNames(kNodes)).With("concurrency", 2).WithTransfer("siteLabel", "site").Manifest());
  EXPECT_EQ(
      NodeStates(AwaitNode(stack_, name_, "edge-3", "InProgress")),
      (StringMap{{"edge-1", "InProgress"}, {"edge-2", "Pending/WaitingSite"}, {"edge-3", "InProgress"}}));
  registry_.Pass();
  AwaitSuccess();
  EXPECT_NEAR(RegistryBytes(), 2 * kFileBytes, kMetadataBytesMax);
}

TEST_F(Sites, NodesThatDoNotShareTakeTurns) {
  rig_.Configure("edge-1", "share", "false");
  rig_.Start("edge-1");
  ASSERT_TRUE(Eventually(
      [&] { return stack_.Get("edgenode", "edge-1")["status"].Dump().find("Share") == std::string::npos; }));
  AwaitOnline(stack_, "edge-1");
  EXPECT_THAT(NoteOf(RunToSuccess(Job(Push(1), NodeNames(kNodes)).WithTransfer("siteLabel", "site"))),
              HasSubstr("has no `share`"));
  EXPECT_NEAR(RegistryBytes(), 2 * kFileBytes, kMetadataBytesMax);
  EXPECT_THAT(Log("edge-1"), testing::Not(HasSubstr("sharing images")));
}

TEST_F(Sites, AnUpgradeSharesItsImage) {
  PushDemo(stack_, "v4.0.0", name_);
  for (const std::string& node : NodeNames(kNodes)) {
    rig_.Edit(node, node + "/config.yaml", [&](std::string& config) {
      const std::string list = "demo/service\n    repositories: [";
      config = Replaced(config, list, fmt::format("{}\"{}/*\", ", list, registry_.Address()));
    });
    rig_.Start(node);
  }
  const std::string layer = repository_.ManifestOf("v4.0.0")["layers"].At(0)["digest"].String();
  Plugin({"upgrade", "v4.0.0", "--target", "demo", "--image", registry_.Address() + "/" + name_, "--all",
          "--site-label", "site"});
  EXPECT_EQ(registry_.Requests("/blobs/" + layer), 1);
  for (const std::string& node : NodeNames(kNodes)) EXPECT_EQ(Demo(stack_, node).Version(), "v4.0.0");
  stack_.MustKubectl({"delete", kUpgradeJobs, "--all"});
}

TEST_F(Sites, APlanSharesItsImages) {
  Plugin({"plan", name_, "--images", Push(1), "--all", "--site-label", "site"});
  EXPECT_EQ(registry_.Requests("/blobs/" + LayerOf(1)), 1);
  for (const std::string& node : NodeNames(kNodes)) ExpectHas(node, 1);
  stack_.MustKubectl({"delete", "nodeplans", "--all"});
}

TEST_F(Sites, APeerThatLiesIsGivenUp) {
  FetchOnTheFirstNode();
  const std::string blob = stack_.Path("edge-1/containerd/root/io.containerd.content.v1.content/blobs/" +
                                       Replaced(LayerOf(1), ":", "/"));
  Must(ReplaceFile(blob, WithRunsReplaced(MustRun({"cat", blob}), 1, 1), kPublicFile));
  rig_.Start("edge-2");
  ExpectFallback("do not have the digest");
}

TEST_F(Sites, APeerThatStallsIsGivenUp) {
  StallThePeer();
  ExpectFallback("");
}

TEST_F(Sites, APeerThatDiesIsGivenUp) {
  const std::string address = StallThePeer();
  ASSERT_TRUE(Eventually([&] {
    return MustRun({"ss", "--no-header", "--tcp", "dst", address}).starts_with("ESTAB");
  }));
  rig_.Kill("edge-1");
  ExpectFallback("");
}

TEST_F(Sites, APeerGivesNothingWithoutATicket) {
  const std::string address = StallThePeer();
  const auto ask = [&](const std::string& blob, const std::string& authorization) {
    return MustRun({"curl", "--silent", "--insecure", "--noproxy", "*", "--write-out", "%{http_code}",
                    "--header", "@-", fmt::format("https://{}/v2/app/blobs/{}", address, blob)},
                   "Authorization: " + authorization);
  };
  const auto proof = [&](const std::string& asker, const std::string& peer, const std::string& blob) {
    return transfer::ProveToPeer(KeyOf(asker), KeyOf(peer).Public(), blob);
  };
  const std::string config = repository_.ManifestOf("v1")["config"]["digest"].String();
  EXPECT_EQ(ask(LayerOf(1), "none"), "403");
  EXPECT_EQ(ask(LayerOf(1), proof("edge-3", "edge-1", LayerOf(1))), "403");
  EXPECT_EQ(ask(LayerOf(1), proof("edge-2", "edge-3", LayerOf(1))), "403");
  EXPECT_EQ(ask(config, proof("edge-2", "edge-1", config)), "403");
  rig_.Start("containerd-1");
  EXPECT_GT(NodeOf(AwaitSuccess(), "edge-2")["transfer"]["peerBytes"].Integer(), kFileBytes);
}

}  // namespace
}  // namespace edgejobs::test
