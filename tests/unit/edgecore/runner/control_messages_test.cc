#include <gmock/gmock.h>

#include "tests/unit/edgecore/runner/runner_host.h"

namespace edgejobs::runner {
namespace {

using testing::ElementsAre;

PublicKey NewKey() { return PrivateKey::Generate().Public(); }

class ControlMessages : public testing::Test {
 protected:
  ControlMessages() {
    host_.trust = {.bridge_keys = {NewKey()}, .accepted = {"first", WallTime(1h)}};
    host_.Restart();
  }

  std::string Offer(const std::string& pem, Duration expiry) {
    return host_.Step(CertificateInspected{{pem, WallTime(expiry)}});
  }

  std::string BeginAttempt() {
    host_.runner->BeginConnection();
    return host_.runner->Certificate().pem;
  }

  test::RunnerHost host_;
};

TEST_F(ControlMessages, ARotatedKeyIsSavedAndThenAnnounced) {
  const PublicKey next = NewKey();
  const int64_t sequence = host_.presence.sequence;
  EXPECT_EQ(host_.Receive(protocol::RotateKey{next}), "save trust; presence");
  EXPECT_EQ(host_.presence.credentials.signing_key, next.Fingerprint());
  EXPECT_GT(host_.presence.sequence, sequence);
  host_.Restart();
  EXPECT_THAT(host_.runner->BridgeKeys(), ElementsAre(next));
}

TEST_F(ControlMessages, AKeyThatCannotBeSavedStillCountsAndIsSavedOnTheNextConnection) {
  const PublicKey next = NewKey();
  host_.disk_fault = "no space";
  EXPECT_EQ(host_.Receive(protocol::RotateKey{next}), "cannot save trust; presence");
  EXPECT_THAT(host_.runner->BridgeKeys(), ElementsAre(next));
  host_.disk_fault.reset();
  EXPECT_EQ(host_.Step(Connected{}), "save trust; presence");
  EXPECT_EQ(host_.Step(Connected{}), "presence");
}

TEST_F(ControlMessages, BadSignaturesRepeatThePresenceAtALimitedRate) {
  EXPECT_EQ(host_.Step(Rejected{protocol::RejectReason::kMalformed}), "");
  EXPECT_EQ(host_.Step(Rejected{protocol::RejectReason::kBadSignature}), "presence");
  EXPECT_EQ(host_.Step(Rejected{protocol::RejectReason::kBadSignature}), "");
  host_.now.instant += 5s;
  EXPECT_EQ(host_.Step(Rejected{protocol::RejectReason::kBadSignature}), "presence");
}

TEST_F(ControlMessages, OnlyALaterCertificateForTheNodesKeyIsTaken) {
  const std::string too_short = "reject renewal: the node already has a certificate that is valid as long";
  EXPECT_EQ(host_.Receive(protocol::ShowCertificate{"n"}), "show first");
  EXPECT_EQ(host_.Receive(protocol::RenewCertificate{"renewed"}), "inspect renewed");
  EXPECT_EQ(Offer("renewed", 3h), "save trust; reconnect");
  EXPECT_EQ(Offer("renewed", 3h), too_short);
  EXPECT_EQ(Offer("shorter", 2h), too_short);
  EXPECT_EQ(host_.Step(CertificateInspected{.failure = "another key"}), "reject renewal: another key");
  host_.Restart();
  EXPECT_EQ(BeginAttempt(), "renewed");
}

TEST_F(ControlMessages, CertificatesAlternateUntilTheRenewedOneIsAccepted) {
  Offer("renewed", 3h);
  for (const char* expected : {"renewed", "first", "renewed"}) {
    for (int attempt = 0; attempt < 3; ++attempt) EXPECT_EQ(BeginAttempt(), expected);
  }
  EXPECT_EQ(host_.Step(Connected{}), "save trust; presence");
  EXPECT_EQ(host_.presence.credentials.certificate_expiry, WallTime(3h));
  host_.Restart();
  for (int attempt = 0; attempt < 9; ++attempt) EXPECT_EQ(BeginAttempt(), "renewed");
}

TEST_F(ControlMessages, AnEchoIsDelivered) {
  EXPECT_EQ(host_.Receive(protocol::Echo{"n"}), "deliver echo n");
}

TEST_F(ControlMessages, AfterABurstDiagnosesComeAtAnInterval) {
  const auto diagnose = [&](const std::string& nonce) {
    host_.Receive(protocol::Diagnose{nonce});
    EXPECT_EQ(host_.Wake(), "check self");
    EXPECT_EQ(host_.Step(SelfChecked{}), "diagnosis " + nonce);
    return host_.now.instant;
  };
  const Instant start = host_.now.instant;
  for (int count = 0; count < DiagnosisLimiter::kBurst; ++count)
    EXPECT_EQ(diagnose(std::to_string(count)), start);
  host_.Receive(protocol::Diagnose{"early"});
  EXPECT_EQ(host_.Step(SelfChecked{}), "");
  EXPECT_EQ(diagnose("next"), start + DiagnosisLimiter::kInterval);
  host_.now.instant = start + 30min;
  EXPECT_EQ(diagnose("later"), start + 30min);
  EXPECT_EQ(diagnose("again"), start + 30min);
}

TEST_F(ControlMessages, AReplayedDiagnosisRequestIsAnsweredOnlyAFewTimes) {
  for (int count = 0; count <= DiagnosisLimiter::kAnswersPerNonceMax; ++count) {
    host_.Receive(protocol::Diagnose{"n"});
    EXPECT_EQ(host_.Step(SelfChecked{}), count < DiagnosisLimiter::kAnswersPerNonceMax ? "diagnosis n" : "");
  }
}

}  // namespace
}  // namespace edgejobs::runner
