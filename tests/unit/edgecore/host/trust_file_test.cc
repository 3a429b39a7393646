#include "edgecore/host/trust_file.h"

#include <gmock/gmock.h>

#include "broker-bridge/pki/certificates.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::edgecore {
namespace {

using test::Must;
using testing::ElementsAre;

PublicKey NewKey() { return PrivateKey::Generate().Public(); }

class TrustTest : public testing::Test {
 protected:
  TrustFile Start() const { return {join_, state_.Path()}; }
  std::string Renewed(Duration lifetime) const {
    return Must(pki::RenewCertificate(authority_, pair_.certificate, "edge-1", lifetime));
  }

  test::TempDir state_;
  pki::KeyPair authority_ = Must(pki::MakeCa());
  pki::KeyPair pair_ = Must(pki::IssueClientCertificate(authority_, "edge-1", 1h));
  JoinFile join_{.node = "edge-1",
                 .broker = {.certificate_pem = pair_.certificate, .key_pem = pair_.key},
                 .node_key = PrivateKey::Generate(),
                 .bridge_keys = {NewKey()}};
};

TEST_F(TrustTest, ARotationOutlivesARestartButNotANewJoinFile) {
  const PublicKey next = NewKey();
  Must(Start().Save({.bridge_keys = {next}}));
  EXPECT_THAT(Start().BridgeKeys(), ElementsAre(next));
  join_.node_key = PrivateKey::Generate();
  EXPECT_EQ(Start().BridgeKeys(), join_.bridge_keys);
}

TEST_F(TrustTest, ACertificatePastedIntoTheJoinFileWinsAndKeepsTheKey) {
  const PublicKey next = NewKey();
  Must(Start().Save({{next}, {pair_.certificate}, {Renewed(3h)}}));
  join_.broker.certificate_pem = Renewed(2h);
  EXPECT_EQ(Start().Certificate(), join_.broker.certificate_pem);
  EXPECT_EQ(Start().State().renewed.pem, "");
  EXPECT_THAT(Start().BridgeKeys(), ElementsAre(next));
}

TEST_F(TrustTest, BothCertificatesOutliveARestartWithTheirExpiry) {
  const std::string accepted = Renewed(2h);
  const std::string renewed = Renewed(3h);
  Must(Start().Save({join_.bridge_keys, {accepted}, {renewed}}));
  const runner::TrustState state = Start().State();
  EXPECT_EQ(state.accepted.pem, accepted);
  EXPECT_EQ(state.renewed.pem, renewed);
  EXPECT_GT(state.renewed.expiry.value(), state.accepted.expiry.value());
}

TEST_F(TrustTest, OnlyACertificateForTheNodesOwnKeyPassesInspection) {
  EXPECT_FALSE(Start().Inspect(Renewed(3h)).failure);
  EXPECT_TRUE(Start().Inspect(Must(pki::IssueClientCertificate(authority_, "edge-1")).certificate).failure);
}

TEST_F(TrustTest, ASaveThatFailsSaysSo) { EXPECT_FALSE(TrustFile(join_, state_.Path("missing")).Save({})); }

TEST_F(TrustTest, ADamagedFileLeavesTheJoinFile) {
  state_.Write("trust.yaml", "version: 1\nbridgeKeys: [");
  EXPECT_EQ(Start().BridgeKeys(), join_.bridge_keys);
}

}  // namespace
}  // namespace edgejobs::edgecore
