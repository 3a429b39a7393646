#include <gmock/gmock.h>

#include "common/base/clock.h"
#include "edgecore/containerd/client.h"
#include "edgecore/containerd/sockets.h"
#include "edgecore/host/options.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::containerd {
namespace {

Error ErrorOf(int64_t status, const std::string& message) {
  return Interpret({status, message}, "/a.sock").error();
}

TEST(GrpcDeadline, StartsWhenTheCallIsFirstAdvanced) {
  const test::TempDir folder;
  GrpcCall call({.socket = folder.Path("missing.sock"), .method = "a/b", .deadline = 5s});
  EXPECT_EQ(call.Deadline(), kNever);
  const Instant start = ReadClocks().instant;
  call.Advance();
  EXPECT_GE(call.Deadline(), start + 5s);
  EXPECT_LE(call.Deadline(), ReadClocks().instant + 5s);
}

TEST(Replies, OnlyARuntimeThatIsAwayIsWaitedFor) {
  EXPECT_EQ(ErrorOf(GrpcReply::kUnavailable, "the connection broke").kind, ErrorKind::kUnavailable);
  EXPECT_EQ(ErrorOf(GrpcReply::kUnknown, "server is not initialized yet").kind, ErrorKind::kUnavailable);
  EXPECT_EQ(ErrorOf(GrpcReply::kUnknown, "dial tcp: connection refused").kind, ErrorKind::kInvalid);
  EXPECT_THAT(ErrorOf(GrpcReply::kUnimplemented, "unknown service").message,
              testing::HasSubstr("Name the kubelet's socket"));
  EXPECT_THAT(
      ErrorOf(GrpcReply::kUnimplemented, "unknown service containerd.services.images.v1.Images").message,
      testing::HasSubstr("is not containerd"));
}

TEST(Replies, CancelledIsAnOrdinaryFailure) {
  constexpr int64_t kCancelled = 1;
  EXPECT_EQ(ErrorOf(kCancelled, "context canceled").kind, ErrorKind::kInvalid);
  EXPECT_EQ(ErrorOf(kCancelled, "").message, "containerd answered with gRPC status 1");
}

TEST(SocketAddress, IsAPathWithOrWithoutItsScheme) {
  EXPECT_EQ(test::Must(ReadSocketAddress("unix:///a/b.sock")), "/a/b.sock");
  EXPECT_EQ(test::Must(ReadSocketAddress("/a/b.sock")), "/a/b.sock");
  EXPECT_FALSE(ReadSocketAddress("tcp://127.0.0.1:1"));
  EXPECT_FALSE(ReadSocketAddress(std::string(108, 'a')));
}

TEST(SocketAddress, OfADistributionComesBeforeDockers) {
  EXPECT_THAT(UsualSockets(), testing::Contains("/var/snap/microk8s/common/run/containerd.sock"));
  EXPECT_EQ(UsualSockets().back(), "/run/containerd/containerd.sock");
}

TEST(SocketAddress, IsTheOneThatEdgeCoresKubeletUses) {
  const test::TempDir folder;
  const auto socket = [&](std::string_view edged) {
    return SocketOfEdgeCore(folder.Write("edgecore.yaml", fmt::format("modules: {{edged: {{{}}}}}", edged)));
  };
  EXPECT_EQ(socket("tailoredKubeletConfig: {containerRuntimeEndpoint: 'unix:///a.sock'}"), "/a.sock");
  EXPECT_EQ(socket("remoteRuntimeEndpoint: 'unix:///old.sock'"), "/old.sock");
  EXPECT_EQ(socket("enable: false, remoteRuntimeEndpoint: /a.sock"), std::nullopt);
  EXPECT_EQ(socket("remoteRuntimeEndpoint: 'tcp://127.0.0.1:1'"), std::nullopt);
  EXPECT_EQ(socket("]"), std::nullopt);
  EXPECT_EQ(SocketOfEdgeCore(folder.Path("missing.yaml")), std::nullopt);
}

TEST(SocketAddress, OfEdgeCoreCountsOnlyWhileThatIsInstalledAndUsesContainerd) {
  const test::TempDir folder;
  const auto settle = [&](std::string_view endpoint) {
    const std::string config = folder.Write(
        "edgecore.yaml", fmt::format("modules: {{edged: {{remoteRuntimeEndpoint: '{}'}}}}", endpoint));
    edgecore::Options options;
    test::Must(options.agent.targets.Read(test::Must(ParseYamlTree(fmt::format(
        "kubeedge: {{files: {{/edgecore: {}}}, config: {}}}", folder.Path("edgecore"), config)))));
    test::Must(edgecore::SettleSettings(options, {}));
    return options.agent;
  };
  EXPECT_EQ(settle("unix:///a.sock").runtime_sockets, UsualSockets());
  folder.Write("edgecore", "");
  EXPECT_THAT(settle("unix:///a.sock").runtime_sockets, testing::ElementsAre("/a.sock"));
  EXPECT_EQ(settle("unix:///a.sock").actions.pre_pull_refusal, "");
  const edgecore::AgentSettings beside_crio = settle("unix:///var/run/crio/crio.sock");
  EXPECT_EQ(beside_crio.runtime_sockets, UsualSockets());
  EXPECT_THAT(beside_crio.actions.pre_pull_refusal, testing::HasSubstr("crio.sock is not containerd"));
}

}  // namespace
}  // namespace edgejobs::containerd
