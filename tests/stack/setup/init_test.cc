#include <filesystem>

#include <unistd.h>

#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/fleet.h"
#include "tests/stack/setup/plugin.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class InitTest : public PluginTest {
 protected:
  Outcome Init(const Argv& flags = {}) const {
    return Plugin(Concat({"init", "--broker", "mqtts://broker.test"}, flags));
  }
};

TEST_F(InitTest, MakesAFleetThatLoadsWithoutTheCaKey) {
  const Outcome outcome =
      Init({"--broker", "wss://broker.test/mqtt", "--topic-prefix", "acme/", "--no-retain"});
  ASSERT_TRUE(Succeeded(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("mosquitto -c '" + InFleet("mosquitto.conf'")));
  const std::string crds =
      DirectoryOf(DirectoryOf(std::filesystem::canonical(ProgramPath("kubectl-edgejobs")))) +
      "/share/edgejobs/crds";
  EXPECT_THAT(outcome.out, HasSubstr(crds));
  EXPECT_TRUE(Exists(crds + "/jobs.yaml"));
  EXPECT_EQ(ModeOf(fleet_dir_), 0700);
  for (const char* secret :
       {"ca.key", "bridge.key", "broker.key", "observer.key", "signing-keys.yaml", "fleet.yaml"}) {
    EXPECT_EQ(ModeOf(InFleet(secret)), 0600) << secret;
  }
  EXPECT_THAT(Must(ReadFile(InFleet("mosquitto.conf"))), HasSubstr("\nlistener 8883\n"));

  unlink(InFleet("ca.key").c_str());
  const pki::Fleet fleet = Must(pki::LoadFleet(fleet_dir_));
  EXPECT_THAT(fleet.broker.addresses, ElementsAre("mqtts://broker.test", "wss://broker.test/mqtt"));
  EXPECT_EQ(fleet.broker.ca_pem, Must(ReadFile(InFleet("ca.crt"))));
  EXPECT_FALSE(fleet.broker.retain);
  EXPECT_EQ(fleet.topics.Prefix(), "acme");
  EXPECT_EQ(fleet.signing_keys.size(), 1);
}

TEST_F(InitTest, ExportsTheSameSecretEachTime) {
  const std::string path = folder_.Path("secret.yaml");
  ASSERT_TRUE(Succeeded(Init({"--export", path})));
  EXPECT_EQ(ModeOf(path), 0600);
  const std::string first = folder_.Read("secret.yaml");
  Must(ReplaceFile(InFleet("stray.join"), "a device's key", kPrivateFile));
  EXPECT_EQ(Plugin({"export"}).out, first);
  ASSERT_TRUE(Succeeded(Plugin({"export", "--output", path, "--namespace", "fleet"})));
  EXPECT_THAT(folder_.Read("secret.yaml"), HasSubstr("namespace: fleet\n"));
  EXPECT_TRUE(Refused(Plugin({"export", "--output", InFleet("ca.key")}), 1, "not an export"));
}

TEST_F(InitTest, TheChartsBrokerIsNamedAndTheRevocationListHoldsAtAnyDate) {
  ASSERT_TRUE(Succeeded(Init()));
  const Argv verify = {"openssl",  "verify",          "-CAfile",   InFleet("ca.crt"),
                       "-CRLfile", InFleet("ca.crl"), "-crl_check"};
  EXPECT_TRUE(Succeeded(test::Run(
      Concat(verify, {"-attime", "1", "-verify_hostname", "edgejobs-broker", InFleet("broker.crt")}))));
  EXPECT_THAT(MustRun({"openssl", "crl", "-noout", "-nextupdate", "-in", InFleet("ca.crl")}),
              HasSubstr("9999"));
}

TEST_F(InitTest, NeverOverwritesKeys) {
  ASSERT_TRUE(Succeeded(Init()));
  const std::string keys = Must(ReadFile(InFleet("signing-keys.yaml")));
  unlink(InFleet("ca.key").c_str());
  EXPECT_TRUE(Refused(Init(), 1, "already holds"));
  EXPECT_EQ(Must(ReadFile(InFleet("signing-keys.yaml"))), keys);
  EXPECT_FALSE(Exists(InFleet("ca.key")));
}

TEST_F(InitTest, TakesAnotherBrokersCaAndCredentials) {
  const pki::KeyPair authority = Must(pki::MakeCa());
  const pki::KeyPair client = Must(pki::IssueClientCertificate(authority, "_bridge"));
  ASSERT_TRUE(
      Succeeded(Init({"--broker-ca", folder_.Write("both.pem", authority.key + authority.certificate),
                      "--client-cert", folder_.Write("crt", client.certificate), "--client-key",
                      folder_.Write("key", client.key), "--broker-user", "me", "--broker-password-file",
                      folder_.Write("password",
                                    "\xEF\xBB\xBF"
                                    "007 \r\n")})));
  const pki::Fleet fleet = Must(pki::LoadFleet(fleet_dir_));
  EXPECT_EQ(fleet.broker.ca_pem, authority.certificate);
  EXPECT_EQ(fleet.broker.certificate_pem, client.certificate);
  EXPECT_EQ(fleet.broker.password, "007 ");
  EXPECT_FALSE(fleet.issues_client_certificates);
  EXPECT_FALSE(Exists(InFleet("mosquitto.conf")));
}

TEST_F(InitTest, CanTrustTheSystemsCas) {
  ASSERT_TRUE(Succeeded(Init({"--broker-ca", "system"})));
  EXPECT_EQ(Must(pki::LoadFleet(fleet_dir_)).broker.ca_pem, "");
}

TEST_F(InitTest, AMistakeLeavesNothingBehind) {
  EXPECT_TRUE(Refused(Plugin({"init"}), 2, "--broker is required"));
  EXPECT_TRUE(Refused(Init({"--broker", "http://broker.test"}), 2, "--broker"));
  EXPECT_TRUE(Refused(Init({"--broker-name", "a b"}), 2, "not a DNS name"));
  EXPECT_TRUE(Refused(Init({"--topic-prefix", "a/#"}), 2, "topic prefix"));
  EXPECT_TRUE(Refused(Init({"--observer-port", "8883"}), 1, "the broker's port"));
  EXPECT_TRUE(Refused(Init({"--client-cert", "crt"}), 1, "must be given together"));
  EXPECT_TRUE(Refused(Init({"--broker-ca", folder_.Write("ca", "text")}), 1, "no certificate"));
  EXPECT_TRUE(Refused(Init({"--broker-user=me", "--broker-password-file", folder_.Write("p", "a\nb")}), 1,
                      "one line"));
  EXPECT_TRUE(
      Refused(Init({"--export", folder_.Write("taken", "")}), 1, "must name a file that does not exist yet"));
  EXPECT_TRUE(Refused(Init({"--export", folder_.Path("none/secret.yaml")}), 1, "No such file"));
  EXPECT_FALSE(Exists(fleet_dir_));
}

TEST_F(InitTest, AMissingOrDamagedFleetIsExplained) {
  EXPECT_THAT(pki::LoadFleet(fleet_dir_).error().message, HasSubstr("kubectl edgejobs init"));
  ASSERT_TRUE(Succeeded(Init()));
  Must(ReplaceFile(InFleet("bridge.key"), Must(ReadFile(InFleet("observer.key"))), kPrivateFile));
  EXPECT_THAT(pki::LoadFleet(fleet_dir_).error().message, HasSubstr("bridge.crt and bridge.key"));
  Must(ReplaceFile(InFleet("signing-keys.yaml"), "version: 1\nkeys: []\n", kPrivateFile));
  EXPECT_THAT(pki::LoadFleet(fleet_dir_).error().message, HasSubstr("signing-keys.yaml: line 2: keys"));
}

}  // namespace
}  // namespace edgejobs::test
