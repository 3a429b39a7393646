#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

class Diagnoses : public EngineFixture {
 protected:
  Json StoreDiagnosis() {
    const Json patch = TakeOne<PatchEdgeNode>().patch;
    engine_.OnEdgeNodePatched(now_, kEdge, {});
    return patch;
  }
};

TEST_F(Diagnoses, GoFromRequestedToAskedToAnswered) {
  ShowEdgeNode("{diagnosis: {requests: {ada: Requested}}}");
  const auto ask = std::get<protocol::Diagnose>(TakeSent<protocol::Diagnose>().at(0).message.body);
  EXPECT_EQ(StoreDiagnosis()["status"]["diagnosis"]["requests"]["ada"].String(), "Asked");

  EXPECT_TRUE(Hear(protocol::Diagnosis{"0123456789abcdef"}).rejection);
  EXPECT_FALSE(Hear(protocol::Diagnosis{ask.nonce}).rejection);
  EXPECT_TRUE(Take<PatchEdgeNode>().empty()) << "the watch has yet to show the last write";
  ShowEdgeNode("{diagnosis: {requests: {ada: Asked}}}");
  EXPECT_EQ(StoreDiagnosis()["status"]["diagnosis"]["requests"]["ada"].String(), "Answered");
}

TEST_F(Diagnoses, AreServedWhileAnotherWatchFails) {
  engine_.OnApiServer(now_, false);
  ShowEdgeNode("{diagnosis: {requests: {ada: Requested}}}");
  EXPECT_EQ(TakeSent<protocol::Diagnose>().size(), 1);
  StoreDiagnosis();
}

TEST_F(Diagnoses, ThatNobodyClearsAreRemoved) {
  ShowEdgeNode("{diagnosis: {requests: {ada: Asked}}}");
  EXPECT_TRUE(Take<PatchEdgeNode>().empty());
  Pass(10min);
  EXPECT_EQ(StoreDiagnosis()["status"].Dump(), R"({"diagnosis":null})");
}

}  // namespace
}  // namespace edgejobs::core
