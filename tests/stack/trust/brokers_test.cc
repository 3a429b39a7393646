#include "broker-bridge/pki/certificates.h"
#include "tests/stack/trust/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

class SharedJoinFileTest : public FleetTest {
 protected:
  [[nodiscard]] bool ShowsShared(const std::string& node, bool shared) const {
    return Eventually([&] { return NodeStatus(node)["sharedJoinFile"].Bool() == shared; });
  }

  void ExpectReportedThenCleared(const std::string& node, Process& twin) const {
    EXPECT_TRUE(ShowsShared(node, true));
    EXPECT_TRUE(BridgeLogs("two devices share the join file of node " + node));
    twin.Stop();
    EXPECT_TRUE(BridgeLogs(fmt::format("the join file of node {} is no longer shared", node)));
    EXPECT_TRUE(ShowsShared(node, false));
    AwaitOnline(stack_, node);
  }
};

TEST_F(SharedJoinFileTest, DevicesThatEvictEachOther) {
  Enroll("evicting");
  const auto agent = StartAgent("evicting", "1s");
  const auto twin = StartAgent("evicting", "1s", "twin");
  ExpectReportedThenCleared("evicting", *twin);
}

// A second broker, bridged to the first, keeps the two devices from meeting.
TEST_F(SharedJoinFileTest, DevicesThatDoNotEvictEachOther) {
  JoinFile join = Enroll("coexisting");
  const auto agent = StartAgent("coexisting", "1s");
  AwaitOnline(stack_, "coexisting");

  const int port = FreePort();
  const Argv admin = Words(stack_.Env("MQTT_ADMIN"));
  const auto flag = [&](std::string_view name) { return *std::next(std::ranges::find(admin, name)); };
  const Process second_broker(
      {"mosquitto", "-c",
       files_.Write(
           "mosquitto.conf",
           fmt::format("user root\nlistener {} 127.0.0.1\nallow_anonymous true\nconnection cluster\naddress "
                       "127.0.0.1:{}\n"
                       "cleansession true\nnotifications false\ntopic edgejobs/v1/nodes/coexisting/# both 1\n"
                       "bridge_cafile {}\nbridge_certfile {}\nbridge_keyfile {}\n",
                       port, flag("-p"), flag("--cafile"), flag("--cert"), flag("--key")))});
  join.broker = {.addresses = {fmt::format("mqtt://127.0.0.1:{}", port)}};
  Must(ReplaceFile(JoinPath("coexisting"), FormatJoinFile(join), kPrivateFile));
  const auto twin = StartAgent("coexisting", "1s", "twin");
  ExpectReportedThenCleared("coexisting", *twin);
  EXPECT_EQ(Occurrences(agent->Output(), "lost the broker"), 0);
}

TEST_F(SharedJoinFileTest, RestartsAreNotReported) {
  Enroll("restarting");
  for (int start = 0; start < 3; ++start) {
    const auto agent = StartAgent("restarting");
    AwaitOnline(stack_, "restarting");
    agent->Kill();
    AwaitOnline(stack_, "restarting", false);
  }
  EXPECT_EQ(Occurrences(BridgeLog(), "share the join file"), 0);
}

using OtherCaTest = FleetTest;

TEST_F(OtherCaTest, RunsJobsAndRotatesAndSaysThatItCannotRenew) {
  const pki::KeyPair authority = Must(pki::MakeCa());
  const std::string ca = files_.Write("other-ca.crt", authority.certificate);
  const auto client_flags = [&](const std::string& identity) -> Argv {
    const pki::KeyPair pair = Must(pki::IssueClientCertificate(authority, identity, 2400h));
    return {"--client-cert", files_.Write(identity + ".crt", pair.certificate), "--client-key",
            files_.Write(identity + ".key", pair.key)};
  };
  const pki::KeyPair server = Must(pki::IssueServerCertificate(authority, {"127.0.0.1"}));
  const int port = FreePort();
  const Process broker(
      {"mosquitto", "-c",
       files_.Write("mosquitto.conf",
                    fmt::format("user root\nlistener {} 127.0.0.1\ncafile {}\ncertfile {}\nkeyfile "
                                "{}\nrequire_certificate true\nuse_identity_as_username true\n",
                                port, ca, files_.Write("server.crt", server.certificate),
                                files_.Write("server.key", server.key)))});
  const Argv folder = {"--fleet-dir", files_.Path("fleet")};
  Plugin(Concat(
      Concat({"init", "--broker", fmt::format("mqtts://127.0.0.1:{}", port), "--broker-ca", ca}, folder),
      client_flags("_bridge")));
  Enroll("managed", Concat(folder, client_flags("managed")));

  stack_.Stop("bridge");
  Process bridge(
      Concat({ProgramPath("edgejobs-bridge"), "--kubeconfig", stack_.Path("bridge/kubeconfig")}, folder));
  const auto agent = StartAgent("managed");
  Plugin(Concat({"rotate-key"}, folder));
  RunJob("other-authority", "managed");
  EXPECT_TRUE(agent->EventuallyPrints("the bridge's signing key is now"));
  EXPECT_TRUE(Eventually([&] { return NodeStatus("managed")["certificateExpiry"].Exists(); }));
  bridge.Stop();
  EXPECT_EQ(Occurrences(bridge.Output(), "they come from another CA"), 1) << bridge.Output();
  RestartBridge();
}

}  // namespace
}  // namespace edgejobs::test
