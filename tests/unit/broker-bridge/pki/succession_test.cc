#include "broker-bridge/pki/succession.h"

#include <gmock/gmock.h>

#include "broker-bridge/pki/mosquitto.h"
#include "common/crypto/pem.h"
#include "tests/support/must.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::pki {
namespace {

using test::Must;

class Succession : public testing::Test {
 protected:
  Succession() {
    const auto add = [&](const std::string& name, const KeyPair& pair) {
      first_[name + ".crt"] = pair.certificate;
      first_[name + ".key"] = pair.key;
    };
    const KeyPair ca = Must(MakeCa());
    add("ca", ca);
    add("broker", Must(IssueServerCertificate(ca, {"mqtt.example"})));
    add("bridge", Must(IssueClientCertificate(ca, protocol::kBridgeIdentity)));
    first_["ca.crl"] = Must(MakeRevocationList(ca, revoked_));
  }

  // As if a crash came after so many files.
  static Files With(Files files, const Result<FileChanges>& changes, size_t count = SIZE_MAX) {
    for (const auto& [name, content] : Must(changes)) {
      if (count-- == 0) break;
      files[name] = content;
    }
    return files;
  }
  static Files Begun(const Files& files) { return With(files, AddSuccessor(files, true)); }
  static Files Retired(const Files& files) { return With(files, RetirePredecessor(files)); }

  bool Trusts(const std::string& ca, const std::string& chain) const {
    return test::Run({"openssl", "verify", "-CAfile", folder_.Write("ca", ca), "-untrusted",
                      folder_.Write("chain", chain), folder_.Path("chain")})
               .exit_code == 0;
  }

  const Serials revoked_{SerialOfObserver("gone")};
  test::TempDir folder_;
  Files first_;
};

TEST_F(Succession, ADeviceOfAnyDayTrustsTheBroker) {
  const Files second = Retired(Begun(first_));
  const Files third = Begun(second);
  for (const std::string& ca : {first_["ca.crt"], second.at("ca.crt"), SplitPem(third.at("ca.crt")).front()})
    EXPECT_TRUE(Trusts(ca, third.at("broker.crt")));
  EXPECT_TRUE(Trusts(second.at("ca.crt"), second.at("bridge.crt")));
  EXPECT_FALSE(Trusts(second.at("ca.crt"), first_["bridge.crt"]));
}

TEST_F(Succession, AStepThatWasCutShortEndsWhenItIsRepeated) {
  for (size_t count = 0; count <= 4; ++count) {
    const Files begun = Begun(With(first_, AddSuccessor(first_, true), count));
    EXPECT_EQ(SplitPem(begun.at("ca.crt")).size(), 2) << count;
    const Files retired = Retired(With(begun, RetirePredecessor(begun), count));
    EXPECT_EQ(SplitPem(retired.at("ca.key")).size(), 1) << count;
    EXPECT_TRUE(Trusts(retired.at("ca.crt"), retired.at("broker.crt"))) << count;
    EXPECT_TRUE(Trusts(first_["ca.crt"], retired.at("broker.crt"))) << count;
    EXPECT_EQ(RevokedIn(retired), revoked_) << count;
  }
}

TEST_F(Succession, AnOldCopyOfTheDirectoryTakesNoStepBack) {
  const Files begun = Begun(first_);
  const Files retired = Retired(begun);
  for (const auto& [older, newer] : {std::pair(first_, begun), {first_, retired}, {begun, retired}}) {
    EXPECT_TRUE(AreOneFleet(older, newer));
    for (const Merged& merged : {Merge(older, newer, {}), Merge(newer, older, {})}) {
      EXPECT_THAT(merged.errors, testing::IsEmpty());
      for (const char* name : {"ca.crt", "ca.key", "ca.crl", "broker.crt", "bridge.crt"})
        EXPECT_EQ(merged.files.at(name), newer.at(name)) << name;
    }
  }
}

TEST_F(Succession, AnOldCopyCannotDisplaceTheCaThatNodesHaveMovedTo) {
  const Files begun = Begun(first_);
  Files stale = first_;
  stale["broker.crt"] = Must(RenewCertificate({stale["ca.crt"], stale["ca.key"]}, stale["broker.crt"],
                                              kBrokerIdentity, 2 * kCertificateLifetime));
  EXPECT_EQ(Merge(stale, begun, {}).files.at("broker.crt"), begun.at("broker.crt"));

  const Merged forked = Merge(Begun(first_), begun, {});
  EXPECT_THAT(forked.errors, testing::ElementsAre(testing::HasSubstr("a new CA of its own")));
  EXPECT_FALSE(forked.files.contains("ca.key") || forked.files.contains("broker.crt"));
}

}  // namespace
}  // namespace edgejobs::pki
