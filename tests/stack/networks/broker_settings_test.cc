#include "common/base/clock.h"
#include "common/base/yaml.h"
#include "tests/support/faults/fixture.h"

namespace edgejobs::test {
namespace {

using BrokerSettings = FaultTest;

constexpr const char* kMosquittoConfig = "fleet/mosquitto.conf";

TEST_F(BrokerSettings, AResultBehindABurstArrivesOnMosquittosDefaultLimits) {
  rig_.Edit("broker", kMosquittoConfig, [](std::string& config) {
    std::vector<std::string> lines = Words(config, '\n');
    std::erase_if(
        lines, [](const std::string& line) { return line.starts_with("max_") || line.starts_with("set_"); });
    config = Join(lines, "\n") + "\n";
  });
  rig_.Start("broker");
  CreateStalledJob({"edge-1"});

  // By default Mosquitto holds 20 messages in flight and 1,000 in a queue for each client.
  rig_.Pause("bridge");
  MustRun(Concat({"mosquitto_pub", "-q", "1", "--nodelay", "--repeat", "1100", "-m", "filler", "-t",
                  "edgejobs/v1/nodes/edge-2/control/up"},
                 Words(stack_.Env("MQTT_ADMIN"))));
  registry_.Pass();
  ASSERT_TRUE(Eventually([&] {
    return std::ranges::any_of(rig_.Observer().Recent(), [](const SeenMessage& seen) {
      return seen.Body()["phase"].String() == "Successful";
    });
  }));
  rig_.Start("bridge");
  ExpectJobSucceeds();
}

// The bridge and edge-1 are told so, and the other nodes find out.
TEST_F(BrokerSettings, AJobSurvivesKillsWithRetainedMessagesOff) {
  rig_.Append("broker", kMosquittoConfig, "retain_available false");
  rig_.SetBroker("edge-1", "retain", false);
  rig_.Edit("bridge", "fleet/fleet.yaml", [](std::string& content) {
    Json fleet = Must(ParseYaml(content));
    content = WriteYaml(fleet.Set("broker", Json(fleet["broker"]).Set("retain", false)));
  });
  stack_.Start("broker");  // Not through the rig, whose observer needs a retained message.
  rig_.Start("edge-1");
  for (const std::string& node : NodeNames(kNodes))
    ASSERT_TRUE(EventuallyLogs(node, "connected to the broker"));

  // The bridge has missed every node's presence.
  rig_.Start("bridge");
  CreateStalledJob();
  for (const char* part : {"edge-1", "bridge"}) rig_.Kill(part);
  for (const char* part : {"edge-1", "bridge"}) rig_.Start(part);
  registry_.Pass();
  ExpectJobSucceeds();
  rig_.Heal();
}

TEST_F(BrokerSettings, ThePublishRateSpacesTheBridgesMessages) {
  constexpr int kPerSecond = 2;
  rig_.Configure("bridge", "publishRate", std::to_string(kPerSecond));
  const MqttObserver tasks(stack_, "edgejobs/v1/nodes/+/tasks/#");
  rig_.Start("bridge");
  CreateJob(NodeNames(kNodes), kNodes);
  // Each node is sent a task, a close and an empty payload.
  constexpr int kMessages = 3 * kNodes;
  const Instant began = ReadClocks().instant;
  const int already = static_cast<int>(tasks.Messages().size());
  ASSERT_TRUE(Eventually([&] { return tasks.Messages().size() >= kMessages; }));
  EXPECT_GE((ReadClocks().instant - began).count(), 1000 * (kMessages - already - 2) / kPerSecond);
  ExpectJobSucceeds();
}

TEST_F(BrokerSettings, ThePresenceIntervalSetsTheRepeatsAndHowSoonSilenceShows) {
  rig_.Configure("edge-1", "presenceInterval", "1s");
  const MqttObserver presence(stack_, "edgejobs/v1/nodes/edge-1/presence");
  rig_.Start("edge-1");
  // Either wait would take minutes at the default of 60 s.
  ASSERT_TRUE(Eventually([&] { return presence.Messages().size() >= 5; }));
  AwaitOnline(stack_, "edge-1");
  rig_.Pause("edge-1");
  AwaitOnline(stack_, "edge-1", false);
  EXPECT_TRUE(presence.Messages().back().Body()["online"].Bool()) << "a will did it, not the silence";
  rig_.Start("edge-1");
  AwaitOnline(stack_, "edge-1");
}

}  // namespace
}  // namespace edgejobs::test
