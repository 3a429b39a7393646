#include <cstdio>

#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/secret.h"
#include "common/base/text.h"
#include "common/enroll/device_keys.h"
#include "tests/stack/setup/cluster_fixture.h"
#include "tests/support/jobs.h"

namespace edgejobs::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

// With the stack's own fleet, and real agents.
class RevokeTest : public ClusterTest {
 protected:
  RevokeTest() { fleet_dir_ = stack_.Env("EDGEJOBS_FLEET_DIR"); }

  std::string JoinPath(const std::string& device) const { return folder_.Path(device + ".join"); }

  Outcome Enroll(const std::string& node, const std::string& device, const Argv& flags = {}) const {
    return Plugin(Concat({"enroll", node, "--output", JoinPath(device)}, flags));
  }

  Argv Agent(const std::string& device) const {
    return {ProgramPath("edgejobs-edgecore"),
            "--join",
            JoinPath(device),
            "--state-dir",
            folder_.Path(device),
            "--runtime-socket",
            folder_.Path("none.sock"),
            "--presence-interval",
            "1s"};
  }

  // Gives the path of the request.
  std::string Request(const std::string& node, const std::string& device, const Argv& flags = {}) const {
    const Argv argv = {ProgramPath("edgejobs-edgecore"), "request", node, "--state-dir",
                       folder_.Path(device)};
    return folder_.Write(device + ".request", MustRun(Concat(argv, flags)));
  }

  bool ComesToShowRevoked(const std::string& node, bool revoked = true) const {
    return Eventually([&] {
      const Json status = stack_.Get("edgenode", node)["status"];
      return status["revoked"].Bool() == revoked && !(revoked && status["online"].Bool());
    });
  }

  void ApplyEdgeNode(const std::string& node, const std::string& key) const {
    stack_.Apply(fmt::format(
        R"({{"apiVersion":"edgejobs.io/v1","kind":"EdgeNode","metadata":{{"name":"{}"}},"spec":{{"publicKey":"{}"}}}})",
        node, key));
  }

  void Restart(const std::string& part) const {
    stack_.Stop(part);
    stack_.Start(part);
  }

  bool BrokerAdmits(const std::string& certificate, const std::string& key) const {
    const Argv argv = {"mosquitto_sub",
                       "-E",
                       "-L",
                       stack_.Env("BROKER") + "/none",
                       "--cafile",
                       InFleet("ca.crt"),
                       "--cert",
                       folder_.Write("probe.crt", certificate),
                       "--key",
                       folder_.Write("probe.key", key)};
    return test::Run(argv).exit_code == 0;
  }

  bool IsInRevocationList(const std::string& key) const {
    return pki::RevokedIn(Must(pki::ReadFiles(fleet_dir_)))
        .contains(pki::SerialOfNode(Must(PublicKey::FromText(key))));
  }
};

TEST_F(RevokeTest, AStolenDeviceStaysOutAndItsSuccessorGetsIn) {
  ASSERT_TRUE(Succeeded(Enroll("till", "stolen", {"--label", "site=oslo"})));
  const JoinFile old = Must(ReadJoinFileWithKeys(JoinPath("stolen"), /*state_directory=*/""));
  const std::string old_key = EnrolledKey("till");
  const std::string renewed = Must(pki::RenewCertificate(Must(pki::LoadKeyPair(fleet_dir_, "ca")),
                                                         old.broker.certificate_pem, "till", 48h));
  ASSERT_TRUE(BrokerAdmits(renewed, old.broker.key_pem));
  const Process stolen(Agent("stolen"));
  AwaitOnline(stack_, "till");

  EXPECT_THAT(Plugin({"revoke", "till"}).out, HasSubstr("plugin disconnects it"));
  ASSERT_TRUE(ComesToShowRevoked("till"));
  EXPECT_THAT(Plugin({"revoke", "till"}).out, HasSubstr("already revoked"));

  // The bridge must keep it out by itself, even a new one.
  stack_.MustKubectl({"delete", "edgenode", "till"});
  stack_.Stop("bridge");
  ApplyEdgeNode("till", old_key);
  ApplyEdgeNode("alias", old_key);
  const size_t logged = stack_.Log("bridge").size();
  stack_.Start("bridge");
  ASSERT_TRUE(ComesToShowRevoked("till"));
  ASSERT_TRUE(ComesToShowRevoked("alias"));
  ASSERT_TRUE(Eventually([&] {
    return stack_.Log("bridge").find("till/presence: that node is revoked", logged) != std::string::npos;
  }));
  stack_.Apply(PrePull("for-till", {"127.0.0.1:1/app:v1"}).On({"till"}).Manifest());
  AwaitPhase(stack_, "for-till", "Failure");

  Restart("broker");
  EXPECT_FALSE(BrokerAdmits(old.broker.certificate_pem, old.broker.key_pem));
  EXPECT_FALSE(BrokerAdmits(renewed, old.broker.key_pem));

  stack_.MustKubectl({"delete", "edgenode", "till"});
  ASSERT_TRUE(Succeeded(Enroll("till", "new", {"--replace"})));
  EXPECT_THAT(LabelsOf("till"), Contains(Pair("site", "oslo")));
  const Process successor(Agent("new"));
  AwaitOnline(stack_, "till");

  const std::string new_key = EnrolledKey("till");
  ApplyEdgeNode("till", old_key);
  ASSERT_TRUE(ComesToShowRevoked("till"));
  ApplyEdgeNode("till", new_key);
  ASSERT_TRUE(ComesToShowRevoked("till", false));
  AwaitOnline(stack_, "till");
}

TEST_F(RevokeTest, AReplacementIsFinishedFromEveryStep) {
  ASSERT_TRUE(Succeeded(Enroll("kiosk", "kiosk", {"--label", "site=oslo"})));
  const std::string path = JoinPath("kiosk");
  const std::string old_file = folder_.Read("kiosk.join");
  const std::string old_list = Must(ReadFile(InFleet("ca.crl")));
  const std::string old_key = EnrolledKey("kiosk");
  ASSERT_TRUE(Succeeded(Enroll("kiosk", "kiosk", {"--replace", "--label", "model=b"})));
  const std::string new_key = KeyIn(path);
  ASSERT_NE(new_key, old_key);

  // After the pending file, after the Revocation, and after the EdgeNode's new key.
  for (int steps_done = 1; steps_done <= 3; ++steps_done) {
    ASSERT_EQ(std::rename(path.c_str(), (path + ".pending").c_str()), 0);
    folder_.Write("kiosk.join", old_file);
    Must(ReplaceFile(InFleet("ca.crl"), old_list, kPublicFile));
    if (steps_done < 3) ApplyEdgeNode("kiosk", old_key);
    if (steps_done < 2)
      stack_.MustKubectl({"delete", "revocation", pki::SerialOfNode(Must(PublicKey::FromText(old_key)))});
    ASSERT_TRUE(Succeeded(Enroll("kiosk", "kiosk", {"--replace"}))) << steps_done;
    EXPECT_EQ(KeyIn(path), new_key);
    EXPECT_EQ(EnrolledKey("kiosk"), new_key);
    EXPECT_TRUE(IsInRevocationList(old_key));
  }
  EXPECT_TRUE(Refused(Enroll("kiosk", "kiosk", {"--replace"}), 1, "that replacement is finished"));
  EXPECT_FALSE(IsInRevocationList(new_key));
  EXPECT_THAT(LabelsOf("kiosk"), testing::IsSupersetOf({Pair("site", "oslo"), Pair("model", "b")}));
}

TEST_F(RevokeTest, AnEarlierRevocationDoesNotPassForThatOfADeletedNode) {
  ASSERT_TRUE(Succeeded(Enroll("twice", "twice")));
  ASSERT_TRUE(Succeeded(Enroll("twice", "twice", {"--replace", "--label", "example.com/model=b"})));
  EXPECT_THAT(LabelsOf("twice"), testing::Contains(Pair("example.com/model", "b")));
  stack_.MustKubectl({"delete", "edgenode", "twice"});
  EXPECT_TRUE(Refused(Plugin({"revoke", "twice"}), 1, "apply it again"));
  EXPECT_TRUE(Refused(Plugin({"revoke"}), 2, "name a node"));
}

TEST_F(RevokeTest, AReplacementKeepsTheTimeZoneUnlessItIsGivenOne) {
  const auto zone = [&] { return stack_.Get("edgenode", "zoned")["spec"]["timeZone"].String(); };
  EXPECT_TRUE(Refused(Enroll("zoned", "zoned", {"--time-zone", "Berlin"}), 2, "time zone database"));
  ASSERT_TRUE(Succeeded(Enroll("zoned", "zoned", {"--time-zone", "Europe/Berlin"})));
  ASSERT_TRUE(Succeeded(Enroll("zoned", "zoned-2", {"--replace"})));
  EXPECT_EQ(zone(), "Europe/Berlin");
  ASSERT_TRUE(Succeeded(Enroll("zoned", "zoned-3", {"--replace", "--time-zone", "Asia/Tokyo"})));
  EXPECT_EQ(zone(), "Asia/Tokyo");

  // Revocations tell their order by the second, so this one is the node's only one.
  ASSERT_TRUE(Succeeded(Enroll("gone", "gone", {"--time-zone", "Europe/Oslo"})));
  ASSERT_TRUE(Succeeded(Plugin({"revoke", "gone"})));
  stack_.MustKubectl({"delete", "edgenode", "gone"});
  ASSERT_TRUE(Succeeded(Enroll("gone", "gone-2", {"--replace"})));
  EXPECT_EQ(stack_.Get("edgenode", "gone")["spec"]["timeZone"].String(), "Europe/Oslo");
}

TEST_F(RevokeTest, AMistypedNameRevokesNothing) {
  ASSERT_TRUE(Succeeded(Enroll("spared", "spared")));
  EXPECT_TRUE(Refused(Plugin({"revoke", "spared", "typo"}), 1, "no EdgeNode typo"));
  EXPECT_TRUE(Refused(Plugin({"revoke", "spared", "--observer", "typo"}), 1, "no observer typo"));
  EXPECT_TRUE(Refused(Enroll("typo", "typo", {"--replace"}), 1, "not enrolled"));
  EXPECT_THAT(stack_.MustKubectl({"get", "revocations"}), Not(HasSubstr("spared")));
}

TEST_F(RevokeTest, ADeviceThatMadeItsOwnKeysNeedsNoSecretFromUs) {
  const std::string request = Request("solo", "solo");
  const std::string text = folder_.Read("solo.request");
  EXPECT_EQ(Must(ReadFile(Request("solo", "solo"))), text);
  const std::string keys_path = DeviceKeysPath(folder_.Path("solo"));
  EXPECT_EQ(ModeOf(keys_path), 0600);

  std::string altered = text;
  altered.replace(altered.find("node: solo"), 10, "node: won");
  EXPECT_TRUE(
      Refused(Enroll("won", "solo", {"--request", folder_.Write("altered", altered)}), 1, "signature"));
  EXPECT_TRUE(Refused(Enroll("other", "solo", {"--request", request}), 1, "which you did not name"));
  ASSERT_TRUE(Succeeded(Plugin({"enroll", "--request", request, "--output", JoinPath("solo")})));
  const DeviceKeys keys = Must(ReadDeviceKeys(keys_path));
  EXPECT_THAT(text + folder_.Read("solo.join"),
              Not(testing::AnyOf(HasSubstr("PRIVATE"), HasSubstr(keys.node_key.ToText()))));
  {
    const Process agent(Agent("solo"));
    AwaitOnline(stack_, "solo");
  }
  EXPECT_TRUE(
      Refused(Enroll("clone", "clone", {"--request", Request("clone", "solo")}), 1, "belongs to solo"));

  folder_.Write("empty.join", folder_.Read("solo.join"));
  EXPECT_TRUE(Refused(test::Run(Agent("empty")), 1, "keys.yaml is missing"));
  EXPECT_TRUE(Refused(Enroll("solo", "again", {"--replace", "--request", Request("solo", "solo")}), 1,
                      "nothing would be replaced"));
  ASSERT_TRUE(Succeeded(Plugin({"revoke", "solo"})));
  EXPECT_TRUE(
      Refused(Enroll("solo", "solo", {"--replace", "--request", Request("solo", "solo")}), 1, "--new-keys"));
  Request("solo", "solo", {"--new-keys"});
  EXPECT_TRUE(Refused(test::Run(Agent("solo")), 1, "does not match the keys"));
  EXPECT_TRUE(Refused(Plugin({"enroll", "--replace", "--request", request, "-o", JoinPath("solo")}), 1,
                      "node's name"));
  ASSERT_TRUE(Succeeded(Enroll("solo", "solo", {"--replace", "--request", request})));
  const Process agent(Agent("solo"));
  ASSERT_TRUE(ComesToShowRevoked("solo", false));
  AwaitOnline(stack_, "solo");
}

TEST_F(RevokeTest, ObserversReadSideBySideAndCannotPublish) {
  const std::string dir = folder_.Path("it's $mine");
  const auto command_for = [&](const std::string& name) {
    return std::string(Trim(Plugin({"observer", name, "--output-dir", dir}).out));
  };
  const std::string ann = command_for("ann");
  const std::string bob = command_for("bob");
  EXPECT_EQ(command_for("ann"), ann);
  EXPECT_EQ(ModeOf(dir + "/observer-ann.key"), 0600);
  const Process first({"sh", "-c", "exec stdbuf -oL " + ann + " -d"});
  ASSERT_TRUE(first.EventuallyPrints("SUBACK")) << first.Output();
  const Process second({"sh", "-c", "exec stdbuf -oL " + bob + " -d"});
  ASSERT_TRUE(second.EventuallyPrints("SUBACK")) << second.Output();
  MustRun(
      Concat({"mosquitto_pub", "-t", "edgejobs/v1/note", "-m", "hello"}, Words(stack_.Env("MQTT_ADMIN"))));
  for (const Process* observer : {&first, &second}) {
    ASSERT_TRUE(observer->EventuallyPrints("edgejobs/v1/note hello"));
    EXPECT_EQ(observer->Output().find("sending CONNECT"), observer->Output().rfind("sending CONNECT"));
  }

  const std::string cid = command_for("cid");
  const std::string access = cid.substr(cid.find(' '), cid.find(" -v ") - cid.find(' '));
  for (const std::string topic : {"nodes/a/tasks/k/j", "nodes/_observer-3/presence"}) {
    EXPECT_THAT(test::Run({"sh", "-c", "mosquitto_pub -V 5 -q 1 -m x -t edgejobs/v1/" + topic + access}).err,
                HasSubstr("Not authorized"));
  }

  ASSERT_TRUE(Succeeded(Plugin({"revoke", "--observer", "cid"})));
  EXPECT_TRUE(Refused(Plugin({"observer", "cid", "--output-dir", dir}), 1, "permanently revoked"));
  const std::string dan = command_for("dan");
  Restart("broker");
  EXPECT_FALSE(Succeeded(test::Run({"sh", "-c", cid + " -E"})));
  EXPECT_TRUE(Succeeded(test::Run({"sh", "-c", dan + " -E"})));
}

// Two operators, each with a copy of the folder, and a fleet that the Helm chart would run.
class SecretTest : public ClusterTest {
 protected:
  void SetUp() override {
    name_space_ = ToLower(testing::UnitTest::GetInstance()->current_test_info()->name());
    ASSERT_TRUE(Succeeded(
        Plugin({"init", "--broker", "mqtts://broker.test", "--export", manifest_, "-n", name_space_})));
    stack_.MustKubectl({"create", "namespace", name_space_});
    stack_.MustKubectl({"apply", "-f", manifest_});
    MustRun({"cp", "-a", fleet_dir_, copy_});
  }

  Outcome FromCopy(const Argv& arguments) const { return Plugin(Concat(arguments, {"--fleet-dir", copy_})); }

  pki::Files InSecret() const {
    return pki::FilesOf(Must(Json::Parse(
        stack_.MustKubectl({"get", "secret", "edgejobs-fleet", "-n", name_space_, "-o", "json"}))));
  }

  std::string name_space_;
  const std::string manifest_ = folder_.Path("secret.yaml");
  const std::string copy_ = folder_.Path("copy");
};

TEST_F(SecretTest, NeitherOperatorUndoesARevocation) {
  EXPECT_EQ(InSecret(), Must(pki::ReadFiles(fleet_dir_)));
  ASSERT_TRUE(Succeeded(Plugin({"enroll", "one", "two", "three", "--output-dir", folder_.Path("joins")})));
  const auto serial = [&](const std::string& node) {
    return pki::SerialOfNode(Must(PublicKey::FromText(EnrolledKey(node))));
  };
  Process at_once(
      {ProgramPath("kubectl-edgejobs"), "revoke", "one", "--fleet-dir", copy_, "--kubeconfig", kubeconfig_});
  EXPECT_THAT(Plugin({"revoke", "two"}).out, HasSubstr(name_space_ + "/edgejobs-fleet has the new ca.crl"));
  ASSERT_EQ(at_once.Wait(), 0) << at_once.Output();
  ASSERT_TRUE(Succeeded(Plugin({"revoke", "three"})));
  const pki::Files before = InSecret();
  EXPECT_THAT(pki::RevokedIn(before), testing::IsSupersetOf({serial("one"), serial("two"), serial("three")}));

  stack_.Apply(FromCopy({"export"}).out);
  EXPECT_EQ(InSecret(), before);
  EXPECT_THAT(FromCopy({"export"}).out, HasSubstr("namespace: " + name_space_));

  // An old manifest does undo it, until the next sync.
  stack_.MustKubectl({"apply", "-f", manifest_});
  EXPECT_THAT(Plugin({"sync"}).out, HasSubstr("edgejobs-fleet has a new ca.crl"));
  EXPECT_EQ(InSecret(), before);
}

TEST_F(SecretTest, RotationsRenewalsAndObserversReachIt) {
  ASSERT_TRUE(Succeeded(Plugin({"rotate-key"})));
  ASSERT_TRUE(Succeeded(FromCopy({"rotate-key"})));
  const std::vector<PrivateKey> keys = Must(pki::ParseSigningKeys(InSecret().at("signing-keys.yaml")));
  ASSERT_EQ(keys.size(), 3);
  EXPECT_EQ(keys[1].Public(), Must(pki::LoadFleet(fleet_dir_)).signing_keys.back().Public());

  const std::string old = InSecret().at("broker.crt");
  ASSERT_TRUE(Succeeded(Plugin({"renew-certificates", "--certificate-lifetime", "100000h"})));
  ASSERT_TRUE(Succeeded(Plugin({"observer", "eve", "--output-dir", folder_.Path()})));
  ASSERT_TRUE(Succeeded(FromCopy({"observer", "fay", "--output-dir", folder_.Path()})));
  EXPECT_NE(InSecret().at("broker.crt"), old);
  EXPECT_THAT(InSecret().at("observers.yaml"), HasSubstr("eve: 1\n  fay: 2"));
  EXPECT_EQ(Must(pki::ReadFiles(copy_)), InSecret());
}

TEST_F(SecretTest, AnOldCopyEnrollsWithTheNewestKey) {
  ASSERT_TRUE(Succeeded(Plugin({"rotate-key"})));
  const std::string path = folder_.Path("late.join");
  ASSERT_TRUE(Succeeded(FromCopy({"enroll", "late", "--output", path})));
  EXPECT_EQ(Must(ReadJoinFileWithKeys(path, /*state_directory=*/"")).bridge_keys.back(),
            Must(pki::LoadFleet(fleet_dir_)).signing_keys.back().Public());
}

TEST_F(SecretTest, AnotherFleetsIsLeftAlone) {
  const pki::Files before = InSecret();
  fleet_dir_ = folder_.Path("other");
  ASSERT_TRUE(Succeeded(Plugin({"init", "--broker", "mqtts://broker.test"})));
  ASSERT_TRUE(Succeeded(Plugin({"rotate-key", "-n", name_space_})));
  EXPECT_THAT(Plugin({"sync"}).out, HasSubstr("no Secret for this fleet"));
  EXPECT_TRUE(Refused(Plugin({"export", "--output", manifest_}), 1, "not an export of this fleet"));
  EXPECT_EQ(InSecret(), before);
}

}  // namespace
}  // namespace edgejobs::test
