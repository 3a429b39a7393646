#include <csignal>

#include "broker-bridge/pki/certificates.h"
#include "common/mqtt/client.h"
#include "tests/stack/setup/plugin.h"
#include "tests/support/free_port.h"
#include "tests/support/must.h"

// What `init` writes, on a real Mosquitto.
namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

class MosquittoTest : public PluginTest {
 protected:
  void InitAndStart(std::string_view scheme) {
    ASSERT_TRUE(Succeeded(Plugin({"init", "--broker", fmt::format("{}://127.0.0.1:{}", scheme, port_),
                                  "--observer-port", std::to_string(observer_port_), "--broker-data",
                                  folder_.Path("broker data"), "--topic-prefix", "p"})));
    AddClient("a", Must(pki::LoadKeyPair(fleet_dir_, "ca")));
    Start();
  }

  void Start() {
    broker_.emplace(Argv{"mosquitto", "-c", InFleet("mosquitto.conf")});
    ASSERT_TRUE(broker_->EventuallyPrints(" running\n")) << broker_->Output();
  }

  void AddClient(const std::string& name, const pki::KeyPair& authority) const {
    const pki::KeyPair pair =
        Must(pki::IssueClientCertificate(authority, name, 24h, {.serial = pki::SerialOfObserver(name)}));
    Must(ReplaceFile(InFleet(name + ".crt"), pair.certificate, kPublicFile));
    Must(ReplaceFile(InFleet(name + ".key"), pair.key, kPrivateFile));
  }

  void RevokeAndReload(const std::string& name) {
    const pki::KeyPair authority = Must(pki::LoadKeyPair(fleet_dir_, "ca"));
    Must(ReplaceFile(InFleet("ca.crl"),
                     Must(pki::MakeRevocationList(authority, {pki::SerialOfObserver(name)})), kPublicFile));
    broker_->Signal(SIGHUP);
    ASSERT_TRUE(broker_->EventuallyPrints("Reloading config"));
  }

  Argv As(const std::string& who) const {
    return {"-h",       "127.0.0.1",
            "-p",       std::to_string(who == "observer" ? observer_port_ : port_),
            "-V",       "5",
            "-q",       "1",
            "--cafile", InFleet("ca.crt"),
            "--cert",   InFleet(who + ".crt"),
            "--key",    InFleet(who + ".key")};
  }

  // Publishes retained. mosquitto_pub reports a refusal only on standard error.
  bool Publishes(const std::string& who, const std::string& topic) const {
    const Outcome outcome = test::Run(Concat({"mosquitto_pub", "-r", "-m", "x", "-t", topic}, As(who)));
    return outcome.exit_code == 0 && outcome.err.empty();
  }

  void ExpectAQuietPublish() const {
    ASSERT_TRUE(Publishes("a", "p/nodes/a/presence"));
    ASSERT_TRUE(broker_->EventuallyPrints(" disconnected"));
    for (const std::string& line : Words(broker_->Output(), '\n')) {
      // The tests run as root, and `init` names its own user.
      if (line.ends_with("should not be run as root/administrator.")) continue;
      EXPECT_THAT(line, testing::Not(testing::ContainsRegex("Warning|Error|deprecated|quota")));
    }
  }

  // The first `count` retained topics, of each filter in turn.
  std::vector<std::string> Reads(const std::string& who, const Argv& filters, int count) const {
    Argv argv = {"mosquitto_sub", "-F", "%t", "-C", std::to_string(count)};
    for (const std::string& filter : filters) argv = Concat(argv, {"-t", filter});
    return Words(MustRun(Concat(argv, As(who))), '\n');
  }

  int port_ = FreePort();
  int observer_port_ = FreePort();
  std::optional<Process> broker_;
};

TEST_F(MosquittoTest, TheBrokerHasNoComplaint) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  ExpectAQuietPublish();
}

TEST_F(MosquittoTest, SyncUpdatesTheSettingsOfTheFirstReleaseAndKeepsTheOperatorsOwn) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  broker_.reset();
  const std::string path = InFleet("mosquitto.conf");
  const std::string current = Must(ReadFile(path)) + "max_connections 500\n";
  Must(ReplaceFile(path, current, kPrivateFile));
  MustRun({"sed", "--in-place", "-e", "s/^max_inflight_messages .*/max_inflight_messages 0/", "-e",
           "/^allow_anonymous/i per_listener_settings false", path});

  EXPECT_THAT(Plugin({"sync"}).out, HasSubstr("was updated to work with Mosquitto 2.1"));
  EXPECT_EQ(Must(ReadFile(path)), current);
  EXPECT_EQ(ModeOf(path), kPrivateFile);
  EXPECT_EQ(Plugin({"sync"}).out, "");
  ASSERT_NO_FATAL_FAILURE(Start());
  ExpectAQuietPublish();
}

TEST_F(MosquittoTest, ANodeWritesOnlyItsOwnReports) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  for (const std::string report : {"results/k/j", "presence", "control/up"}) {
    EXPECT_TRUE(Publishes("a", "p/nodes/a/" + report)) << report;
    EXPECT_FALSE(Publishes("a", "p/nodes/b/" + report)) << report;
  }
  for (const char* topic : {"p/nodes/a/tasks/k/j", "p/nodes/a/control/down", "other"}) {
    EXPECT_FALSE(Publishes("a", topic)) << topic;
  }
}

TEST_F(MosquittoTest, ANodeReadsOnlyItsOwnTasks) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  for (const std::string topic :
       {"a/tasks/k/j", "a/control/down", "a/presence", "b/tasks/k/j", "b/control/down"}) {
    ASSERT_TRUE(Publishes("bridge", "p/nodes/" + topic));
  }
  // Whatever leaked through the first two filters would come first.
  EXPECT_THAT(Reads("a", {"p/nodes/b/#", "p/nodes/a/presence", "p/nodes/a/#"}, 2),
              UnorderedElementsAre("p/nodes/a/tasks/k/j", "p/nodes/a/control/down"));
}

TEST_F(MosquittoTest, AnObserverReadsAllAndWritesNothing) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  ASSERT_TRUE(Publishes("a", "p/nodes/a/presence"));
  ASSERT_TRUE(Publishes("bridge", "p/nodes/a/tasks/k/j"));
  EXPECT_FALSE(Publishes("observer", "p/nodes/a/tasks/k/j"));
  EXPECT_FALSE(Publishes("observer", "p/nodes/_observer/presence"));
  EXPECT_THAT(Reads("observer", {"#"}, 2), UnorderedElementsAre("p/nodes/a/presence", "p/nodes/a/tasks/k/j"));
}

TEST_F(MosquittoTest, AnotherFleetsCertificateIsRefused) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  ASSERT_TRUE(Publishes("a", "p/nodes/a/presence"));
  AddClient("a", Must(pki::MakeCa()));
  EXPECT_FALSE(Publishes("a", "p/nodes/a/presence"));
}

TEST_F(MosquittoTest, AReloadTakesUpARevocationButLeavesAnOpenConnection) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  const Process open(Concat({"mosquitto_sub", "-v", "-t", "#"}, As("a")));
  ASSERT_TRUE(broker_->EventuallyPrints(" as a "));
  ASSERT_NO_FATAL_FAILURE(RevokeAndReload("a"));
  EXPECT_FALSE(Publishes("a", "p/nodes/a/presence"));
  ASSERT_TRUE(Publishes("bridge", "p/nodes/a/control/down"));
  EXPECT_TRUE(open.EventuallyPrints("control/down"));
}

TEST_F(MosquittoTest, AWebSocketListenerTakesUpARevocationOnAReload) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("wss"));
  const auto connects = [&](const std::string& who) {
    const std::string upgrade =
        "GET /mqtt HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: mqtt\r\nSec-WebSocket-Key: "
        "AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    Process client({"openssl", "s_client", "-quiet", "-connect", fmt::format("127.0.0.1:{}", port_), "-cert",
                    InFleet(who + ".crt"), "-key", InFleet(who + ".key")},
                   {.input = upgrade});
    const auto upgraded = [&] { return client.Output().find("HTTP/1.1 101") != std::string::npos; };
    return Eventually([&] { return upgraded() || !client.IsRunning(); }) && upgraded();
  };
  ASSERT_TRUE(connects("a"));
  ASSERT_NO_FATAL_FAILURE(RevokeAndReload("a"));
  EXPECT_FALSE(connects("a"));
  EXPECT_TRUE(connects("bridge"));
}

TEST_F(MosquittoTest, RetainedTasksSurviveARestart) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("mqtts"));
  ASSERT_TRUE(Publishes("bridge", "p/nodes/a/tasks/k/j"));
  ASSERT_EQ(broker_->Stop(), 0);
  ASSERT_NO_FATAL_FAILURE(Start());
  EXPECT_THAT(Reads("a", {"#"}, 1), UnorderedElementsAre("p/nodes/a/tasks/k/j"));
}

TEST_F(MosquittoTest, AWssAddressGetsAWebSocketListenerOnLoopbackAlone) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("wss"));
  EXPECT_THAT(Must(ReadFile(InFleet("mosquitto.conf"))), HasSubstr("protocol websockets"));
  EXPECT_THAT(Must(ReadFile("/proc/net/tcp")),
              HasSubstr(fmt::format("0100007F:{:04X} 00000000:0000 0A", port_)));
}

TEST_F(MosquittoTest, TheBridgeGetsThroughOverWss) {
  ASSERT_NO_FATAL_FAILURE(InitAndStart("wss"));
  EventLoop loop;
  std::unique_ptr<mqtt::Client> link;
  std::string echoed;
  link = Must(mqtt::Client::Open(
      loop, {.broker = Must(pki::LoadFleet(fleet_dir_)).broker, .client_id = "_bridge", .filters = {"p/#"}},
      {.on_up =
           [&] {
             link->Publish({"p/nodes/a/tasks/k/j", "task"});
           },
       .on_down = [] {},
       .on_message =
           [&](const mqtt::Publication& message) {
             echoed = message.payload;
             loop.Stop();
           }}));
  Timer deadline(loop, [&] { loop.Stop(); });
  deadline.SetAfter(kWaitMax);
  loop.Run();
  EXPECT_EQ(echoed, "task") << broker_->Output();
}

}  // namespace
}  // namespace edgejobs::test
