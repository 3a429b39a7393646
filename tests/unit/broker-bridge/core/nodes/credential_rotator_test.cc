#include "broker-bridge/pki/certificates.h"
#include "common/crypto/pem.h"
#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

class Rotation : public EngineFixture {
 protected:
  Rotation() : EngineFixture({.certificate_lifetime = 90 * 24h}) {}

  std::string Fingerprint(size_t key) const { return keys_.signing_keys.at(key).Public().Fingerprint(); }

  // Answers the bridge's request.
  void Show(const std::string& pem) {
    const auto ask =
        std::get<protocol::ShowCertificate>(TakeSent<protocol::ShowCertificate>().at(0).message.body);
    EXPECT_TRUE(Hear(protocol::Certificate{"0123456789abcdef", pem}).rejection);
    EXPECT_FALSE(Hear(protocol::Certificate{ask.nonce, pem}).rejection);
  }

  // The bridge asks for a certificate with a day left, and the node shows it.
  IssueCertificate ShowExpiringCertificate() {
    const std::string pem =
        pki::IssueClientCertificate(pki::MakeCa().value(), kEdge, 24h).value().certificate;
    now_.wall = *ExpiryOf(pem) - 24h;
    HearPresence({Fingerprint(0), ExpiryOf(pem)});
    Show(pem);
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

TEST_F(Rotation, AsksAgainForACertificateThatWasShownBeforeItsProcessWasBelieved) {
  const pki::KeyPair new_ca = pki::MakeCa().value();
  const std::string renewed = pki::IssueClientCertificate(new_ca, kEdge, 90 * 24h).value().certificate;
  keys_.new_authority = AuthorityOf(renewed);
  engine_.OnKeys(now_, keys_);
  ShowExpiringCertificate();

  Pass(1s);
  const protocol::Presence restarted{.connection = "c2",
                                     .version = "v1.0.0",
                                     .architecture = "arm64",
                                     .instance = "a2",
                                     .sequence = 1,
                                     .credentials = {Fingerprint(0), ExpiryOf(renewed)}};
  EXPECT_FALSE(Hear(restarted).rejection);
  const std::vector<Send> sent = Take<Send>();
  ASSERT_EQ(sent.size(), 2);
  Hear(protocol::Certificate{std::get<protocol::ShowCertificate>(sent[0].message.body).nonce, renewed});
  Hear(protocol::Pong{std::get<protocol::Ping>(sent[1].message.body).nonce, restarted});

  Pass(1s);
  Show(renewed);
  Take<PatchEdgeNode>();
  engine_.OnEdgeNodePatched(now_, kEdge, {});
  EXPECT_EQ(TakeOne<PatchEdgeNode>().patch["status"]["authority"].String(), keys_.new_authority);
  Pass(1s);
  Hear(restarted);
  EXPECT_TRUE(TakeSent<protocol::ShowCertificate>().empty());
}

TEST_F(Rotation, DoesNotAskForACertificateOfTheOldCaWhileItMayNotRenewIt) {
  keys_.new_authority = "new";
  engine_.OnKeys(now_, keys_);
  const IssueCertificate request = ShowExpiringCertificate();
  Pass(1min);
  HearPresence({Fingerprint(0), ExpiryOf(request.pem)});
  EXPECT_TRUE(TakeSent<protocol::ShowCertificate>().empty());
}

}  // namespace
}  // namespace edgejobs::core
