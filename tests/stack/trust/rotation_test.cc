#include <csignal>
#include <cstdio>

#include "broker-bridge/pki/certificates.h"
#include "common/base/clock.h"
#include "common/crypto/pem.h"
#include "common/protocol/codec.h"
#include "tests/stack/trust/fixture.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/schemas/matches_schema.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

class RotationTest : public FleetTest {
 protected:
  [[nodiscard]] bool TrustsNewestKey(const std::string& node) const {
    const std::string newest = SigningKey().Public().Fingerprint();
    return Eventually([&] { return NodeStatus(node)["signingKey"].String() == newest; });
  }

  std::optional<WallTime> ShownExpiry(const std::string& node) const {
    return ParseTime(NodeStatus(node)["certificateExpiry"].String());
  }

  void Send(const protocol::Message& message, const PrivateKey& key) const {
    Publish(stack_, protocol::Topics().Of(message), Encode(message, key));
  }

  static void ExpectSchemas(const MqttObserver& observer) {
    observer.CatchUp();
    for (const SeenMessage& message : observer.Messages("/nodes/"))
      EXPECT_TRUE(MatchesSchema(message.payload));
  }
};

TEST_F(RotationTest, ADeviceThatMissedManyRotationsCatchesUpForGood) {
  const MqttObserver observer(stack_, "edgejobs/v1/nodes/sleeper/#");
  Enroll("sleeper");
  const PrivateKey retired = SigningKey();
  for (int rotation = 0; rotation < 40; ++rotation) {
    MustRun({ProgramPath("kubectl-edgejobs"), "rotate-key"}, {}, stack_.Environment());
  }
  ASSERT_TRUE(TrustsNewestKey("edge-1"));
  auto agent = StartAgent("sleeper");
  ASSERT_TRUE(TrustsNewestKey("sleeper"));
  ExpectSchemas(observer);

  // With no bridge, only the state folder can tell the device which key is current.
  const SeenMessage first_link = observer.OfType("rotateKey").front();
  stack_.Stop("bridge");
  agent->Kill();
  agent = StartAgent("sleeper");
  ASSERT_TRUE(agent->EventuallyPrints("connected to the broker"));
  Publish(stack_, first_link.topic, first_link.payload);
  Send({"sleeper", protocol::Ping{"retired"}}, retired);
  Send({"sleeper", protocol::Ping{"newest"}}, SigningKey());
  ASSERT_TRUE(Eventually([&] {
    return !observer.OfType("pong").empty() &&
           observer.OfType("pong").back().Body()["nonce"].String() == "newest";
  }));
  agent->Stop();
  EXPECT_THAT(agent->Output(), HasSubstr("(bad signature: 2 so far)"));
  RestartBridge();
}

TEST_F(RotationTest, AJobInFlightOutlivesTwoRotationsThatItsNodeMissed) {
  Enroll("busy");
  auto agent = StartAgent("busy");
  AwaitOnline(stack_, "busy");
  agent->Signal(SIGSTOP);
  stack_.Apply(PrePull("across-rotation", {DemoImage()}).On({"busy"}).Manifest());
  AwaitNode(stack_, "across-rotation", "busy", "InProgress");
  agent->Kill();
  Plugin({"rotate-key"});
  const std::string printed = Plugin({"rotate-key"});
  EXPECT_THAT(printed, HasSubstr(SigningKey().Public().Fingerprint()));
  ASSERT_TRUE(TrustsNewestKey("edge-1"));

  const MqttObserver observer(stack_, "edgejobs/v1/nodes/busy/#");
  agent = StartAgent("busy", "1h");
  AwaitPhase(stack_, "across-rotation", "Completed");
  EXPECT_TRUE(TrustsNewestKey("busy"));
  EXPECT_TRUE(Eventually([&] { return !observer.OfType("close").empty(); }));
}

TEST_F(RotationTest, ACertificateIsRenewedOnceAndKept) {
  const MqttObserver observer(stack_, "edgejobs/v1/nodes/expiring/#");
  Enroll("expiring", {"--certificate-lifetime", "1h"});
  auto agent = StartAgent("expiring");
  ASSERT_TRUE(Eventually([&] { return ShownExpiry("expiring") > ReadClocks().wall + 24h; }))
      << agent->Output();
  const auto renewed = ShownExpiry("expiring");
  agent->Kill();
  AwaitOnline(stack_, "expiring", false);
  agent = StartAgent("expiring");
  AwaitOnline(stack_, "expiring");

  EXPECT_EQ(ShownExpiry("expiring"), renewed);
  ExpectSchemas(observer);
  EXPECT_EQ(observer.OfType("renewCertificate").size(), 1);
  for (const SeenMessage& message : observer.Messages())
    EXPECT_EQ(Occurrences(message.payload, "PRIVATE"), 0);
}

TEST_F(RotationTest, ADeviceFallsBackIfTheBrokerRefusesTheRenewedCertificate) {
  const JoinFile join = Enroll("refused");
  const auto agent = StartAgent("refused");
  AwaitOnline(stack_, "refused");
  const pki::KeyPair stranger = Must(pki::MakeCa());
  const std::string foreign =
      MustRun({"openssl", "req", "-x509", "-subj", "/CN=refused", "-key",
               files_.Write("node.key", join.broker.key_pem), "-days", "9000", "-CA",
               files_.Write("ca.crt", stranger.certificate), "-CAkey", files_.Write("ca.key", stranger.key)});
  Send({"refused", protocol::RenewCertificate{foreign}}, SigningKey());
  ASSERT_TRUE(agent->EventuallyPrints("connected with the earlier certificate")) << agent->Output();
  RunJob("after-refusal", "refused");
  EXPECT_EQ(ShownExpiry("refused"), ExpiryOf(join.broker.certificate_pem));
}

TEST_F(RotationTest, TheBridgeSaysOnceThatItLacksTheCaKey) {
  const std::string key = fleet_dir_ + "/ca.key";
  const std::string away = key + ".away";
  Enroll("patient", {"--certificate-lifetime", "1h"});
  ASSERT_EQ(std::rename(key.c_str(), away.c_str()), 0);
  EXPECT_TRUE(BridgeLogs("cannot renew the nodes' certificates"));
  const auto agent = StartAgent("patient", "1s");
  AwaitOnline(stack_, "patient");
  EXPECT_LT(ShownExpiry("patient"), ReadClocks().wall + 2h);
  ASSERT_EQ(std::rename(away.c_str(), key.c_str()), 0);
  EXPECT_TRUE(Eventually([&] { return ShownExpiry("patient") > ReadClocks().wall + 24h; }));
  EXPECT_EQ(Occurrences(BridgeLog(), "cannot renew"), 1);
}

TEST_F(RotationTest, TheFleetWorksOnAfterItsOwnCertificatesAreRenewed) {
  const auto before = ExpiryOf(Must(ReadFile(fleet_dir_ + "/broker.crt")));
  EXPECT_EQ(Occurrences(Plugin({"renew-certificates", "--certificate-lifetime", "100000h"}), "now expires"),
            3);
  EXPECT_GT(ExpiryOf(Must(ReadFile(fleet_dir_ + "/broker.crt"))), before);
  stack_.Stop("broker");
  stack_.Start("broker");
  RestartBridge();
  RunJob("after-own-renewal", "edge-1");
}

}  // namespace
}  // namespace edgejobs::test
