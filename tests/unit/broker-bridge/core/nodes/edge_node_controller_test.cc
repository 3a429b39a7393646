#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

class Revocations : public EngineFixture {
 protected:
  void Revoke() { engine_.OnRevocation({"r", kEdge, KeyOf(kEdge).Public().ToText()}); }
};

TEST_F(Revocations, SilenceTheKeyAtOnce) {
  EXPECT_FALSE(HearPresence().rejection);
  Revoke();
  EXPECT_EQ(HearPresence().rejection.value().reason, protocol::RejectReason::kUnknownSender);
}

TEST_F(Revocations, ThatAreDeletedCountUntilTheWatchShowsThatTheNodeStillHasTheKey) {
  Revoke();
  ShowEdgeNode("{revoked: true}");
  engine_.OnRevocationDeleted("r");
  EXPECT_FALSE(TakeOne<PatchEdgeNode>().patch["status"]["revoked"].Exists());
  EXPECT_TRUE(HearPresence().rejection);
  ShowEdgeNode();
  EXPECT_FALSE(HearPresence().rejection);
}

TEST_F(Revocations, ShowInTheStatusByAFencedWriteThatWaitsForTheWatchAfterAConflict) {
  ShowEdgeNode("{online: true}");
  Revoke();
  const Json patch = TakeOne<PatchEdgeNode>().patch;
  EXPECT_EQ(patch["metadata"]["resourceVersion"].String(), std::to_string(version_));
  EXPECT_EQ(api::ReadEdgeNodeStatus(patch), (EdgeNodeStatus{.revoked = true, .since = now_.wall}));

  engine_.OnEdgeNodePatched(now_, kEdge, Fail(ErrorKind::kConflict, "conflict"));
  Pass(1min);
  EXPECT_TRUE(Take<PatchEdgeNode>().empty());
  ShowEdgeNode("{online: true}");
  EXPECT_TRUE(TakeOne<PatchEdgeNode>().patch["status"]["revoked"].Bool());
}

TEST_F(Revocations, AllWaitAfterAFailedWrite) {
  Revoke();
  TakeOne<PatchEdgeNode>();
  engine_.OnEdgeNodePatched(now_, kEdge, Fail(ErrorKind::kUnavailable, "no answer"));
  ShowEdgeNode("{revoked: true}", "other");
  EXPECT_TRUE(Take<PatchEdgeNode>().empty());
  EXPECT_EQ(engine_.NextWake(), now_.instant + 5s);
  Pass(5s);
  EXPECT_EQ(Take<PatchEdgeNode>().size(), 2);
}

TEST_F(Revocations, AndRenewalsMoveTheSoonestExpiry) {
  ShowEdgeNode("{certificateExpiry: '2031-01-01T00:00:00Z'}");
  ShowEdgeNode("{online: true, certificateExpiry: '2030-01-01T00:00:00Z'}", "renewed");
  ShowEdgeNode("{}", "never-seen");
  ShowEdgeNode("{online: true, certificateExpiry: '2032-01-01T00:00:00Z'}", "renewed");
  EXPECT_EQ(engine_.CountNodes().soonest_certificate_expiry, ParseTime("2031-01-01T00:00:00Z"));
  Revoke();
  engine_.Advance(now_, credit_);
  const NodeCounts counts = engine_.CountNodes();
  EXPECT_EQ(counts.soonest_certificate_expiry, ParseTime("2032-01-01T00:00:00Z"));
  EXPECT_EQ(counts.enrolled, 2);
  EXPECT_EQ(counts.online, 1);
}

using EdgeNodeStatuses = EngineFixture;

TEST_F(EdgeNodeStatuses, AreWrittenAgainIfTheWatchShowedAnotherWriterBeforeOurAnswerCame) {
  HearPresence();
  TakeOne<PatchEdgeNode>();
  ShowEdgeNode("{online: false, version: v0.1.0}");
  engine_.OnEdgeNodePatched(now_, kEdge, {});
  EXPECT_TRUE(TakeOne<PatchEdgeNode>().patch["status"]["online"].Bool());
}

}  // namespace
}  // namespace edgejobs::core
