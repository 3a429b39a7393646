#include "broker-bridge/pki/certificates.h"

#include <gmock/gmock.h>

#include "common/base/clock.h"
#include "common/crypto/pem.h"
#include "tests/support/must.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::pki {
namespace {

using test::Must;
using testing::HasSubstr;

class CertificatesTest : public testing::Test {
 protected:
  bool Verifies(const KeyPair& pair, const test::Argv& demands) {
    const test::Argv verify = {"openssl", "verify", "-x509_strict", "-CAfile",
                               folder_.Write("ca.crt", authority_.certificate)};
    return test::Run(test::Concat(verify, demands), pair.certificate).exit_code == 0;
  }

  test::TempDir folder_;
  KeyPair authority_ = Must(MakeCa());
  KeyPair client_ = Must(IssueClientCertificate(authority_, "edge-1"));
  KeyPair server_ = Must(IssueServerCertificate(authority_, {"MQTT.example.com", "192.0.2.1", "::1"}));
};

TEST_F(CertificatesTest, HoldOnADeviceWhoseClockWasReset) {
  EXPECT_TRUE(Verifies(server_, {"-attime", "1"}));
  EXPECT_TRUE(Verifies(client_, {"-attime", "1"}));
}

TEST_F(CertificatesTest, OneIssuerGivesEachClientItsOwnKey) {
  const Issuer issuer = Must(Issuer::For(authority_));
  const KeyPair first = Must(issuer.IssueClient("edge-1", 1h, {}));
  const KeyPair second = Must(issuer.IssueClient("edge-2", 1h, {}));
  EXPECT_NE(first.key, second.key);
  for (const KeyPair& pair : {first, second}) {
    EXPECT_TRUE(CheckKeyPair(pair.certificate, pair.key));
    EXPECT_TRUE(Verifies(pair, {"-purpose", "sslclient"}));
  }
  EXPECT_FALSE(Issuer::For({authority_.certificate, "not PEM"}));
}

TEST_F(CertificatesTest, RenewalKeepsKeyAndPurposeEvenAfterExpiry) {
  const KeyPair expired = Must(IssueClientCertificate(authority_, "edge-1", -1h));
  EXPECT_FALSE(Verifies(expired, {}));
  const KeyPair renewed{Must(RenewCertificate(authority_, expired.certificate, "edge-1", 48h)), expired.key};
  EXPECT_TRUE(CheckKeyPair(renewed.certificate, renewed.key));
  EXPECT_TRUE(Verifies(renewed, {"-purpose", "sslclient", "-attime", "1"}));
  EXPECT_FALSE(Verifies(renewed, {"-purpose", "sslserver"}));
  EXPECT_GT(ExpiryOf(renewed.certificate), ReadClocks().wall + 47h);
  EXPECT_LE(ExpiryOf(renewed.certificate), ReadClocks().wall + 48h + 1s);
}

TEST_F(CertificatesTest, RenewalIsOnlyForOurOwnAndTheRightName) {
  EXPECT_THAT(RenewCertificate(authority_, client_.certificate, "edge-2", 1h).error().message,
              HasSubstr("common name"));
  EXPECT_THAT(RenewCertificate(Must(MakeCa()), client_.certificate, "edge-1", 1h).error().message,
              HasSubstr("another CA"));
  EXPECT_FALSE(RenewCertificate(authority_, "not PEM", "edge-1", 1h));
}

TEST_F(CertificatesTest, EachServesOnlyItsOwnPurpose) {
  EXPECT_TRUE(Verifies(client_, {"-purpose", "sslclient"}));
  EXPECT_FALSE(Verifies(client_, {"-purpose", "sslserver"}));
  EXPECT_TRUE(Verifies(server_, {"-purpose", "sslserver"}));
  EXPECT_FALSE(Verifies(server_, {"-purpose", "sslclient"}));
}

TEST_F(CertificatesTest, AServerIsGoodForItsHostsOnly) {
  EXPECT_TRUE(Verifies(server_, {"-verify_hostname", "mqtt.example.com"}));
  EXPECT_TRUE(Verifies(server_, {"-verify_ip", "192.0.2.1"}));
  EXPECT_TRUE(Verifies(server_, {"-verify_ip", "::1"}));
  EXPECT_FALSE(Verifies(server_, {"-verify_hostname", "other.example.com"}));
  EXPECT_FALSE(IssueServerCertificate(authority_, {"a,DNS:b"}));
}

TEST_F(CertificatesTest, TheLongestNodeNameFits) {
  EXPECT_TRUE(
      Verifies(Must(IssueClientCertificate(authority_, protocol::WireName(std::string(253, 'a')))), {}));
}

TEST_F(CertificatesTest, ABadPairIsExplained) {
  const std::string locked =
      test::MustRun({"openssl", "pkey", "-aes128", "-passout", "pass:test"}, client_.key);
  EXPECT_TRUE(CheckKeyPair(client_.certificate + authority_.certificate, client_.key));
  EXPECT_THAT(CheckKeyPair(client_.certificate, locked).error().message, HasSubstr("passphrase"));
  EXPECT_THAT(CheckKeyPair(client_.certificate, server_.key).error().message, HasSubstr("does not belong"));
  EXPECT_THAT(CheckKeyPair(client_.certificate.substr(0, 200), client_.key).error().message,
              HasSubstr("cut off"));
  EXPECT_THAT(CheckKeyPair(client_.key, client_.key).error().message, HasSubstr("no certificate"));
}

}  // namespace
}  // namespace edgejobs::pki
