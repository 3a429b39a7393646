#include "broker-bridge/pki/certificates.h"
#include "common/crypto/pem.h"
#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

class Rotation : public EngineFixture {
 protected:
  Rotation() : EngineFixture({.certificate_lifetime = 90 * 24h}) {}

  std::string Fingerprint(size_t key) const { return keys_.signing_keys.at(key).Public().Fingerprint(); }

  // The bridge asks for a certificate with a day left, and the node shows it.
  IssueCertificate ShowExpiringCertificate() {
    const std::string pem =
        pki::IssueClientCertificate(pki::MakeCa().value(), kEdge, 24h).value().certificate;
    now_.wall = *ExpiryOf(pem) - 24h;
    HearPresence({Fingerprint(0), ExpiryOf(pem)});
    const auto ask =
        std::get<protocol::ShowCertificate>(TakeSent<protocol::ShowCertificate>().at(0).message.body);
    EXPECT_TRUE(Hear(protocol::Certificate{"0123456789abcdef", pem}).rejection);
    EXPECT_FALSE(Hear(protocol::Certificate{ask.nonce, pem}).rejection);
    return TakeOne<IssueCertificate>();
  }
};

TEST_F(Rotation, SignsEachLinkOfTheChainWithTheKeyBeforeIt) {
  HearPresence({Fingerprint(0)});
  keys_.signing_keys.push_back(PrivateKey::Generate());
  keys_.signing_keys.push_back(PrivateKey::Generate());
  engine_.OnKeys(now_, keys_);

  const std::vector<Send> chain = TakeSent<protocol::RotateKey>();
  ASSERT_EQ(chain.size(), 2);
  for (size_t link = 0; link < chain.size(); ++link) {
    EXPECT_EQ(chain[link].signer->Public(), keys_.signing_keys[link].Public());
    EXPECT_EQ(chain[link].message.body,
              protocol::Body(protocol::RotateKey{keys_.signing_keys[link + 1].Public()}));
  }
}

TEST_F(Rotation, AnswersReplayedPresenceAtMostOnceASecond) {
  keys_.signing_keys.push_back(PrivateKey::Generate());
  engine_.OnKeys(now_, keys_);
  for (int replay = 0; replay < 10; ++replay) HearPresence({Fingerprint(0)});
  EXPECT_EQ(TakeSent<protocol::RotateKey>().size(), 1);
  Pass(1s);
  EXPECT_EQ(TakeSent<protocol::RotateKey>().size(), 1);
}

TEST_F(Rotation, RenewsOnlyACertificateThatItAskedFor) {
  engine_.OnCertificateIssued(now_, ShowExpiringCertificate(), std::string("renewed"));
  EXPECT_EQ(TakeSent<protocol::RenewCertificate>().size(), 1);
}

TEST_F(Rotation, GivesUpOnACertificateFromAnotherCa) {
  const IssueCertificate request = ShowExpiringCertificate();
  engine_.OnCertificateIssued(now_, request, Invalid("it is not ours"));
  Pass(2h);
  HearPresence({Fingerprint(0), ExpiryOf(request.pem)});
  EXPECT_TRUE(TakeSent<protocol::ShowCertificate>().empty());
}

}  // namespace
}  // namespace edgejobs::core
