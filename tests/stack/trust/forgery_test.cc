#include "common/protocol/codec.h"
#include "tests/stack/trust/fixture.h"
#include "tests/support/mqtt_observer.h"

namespace edgejobs::test {
namespace {

using protocol::Encode;
using protocol::Message;
using testing::HasSubstr;

constexpr int kCopies = 300;

std::string Unsigned(const std::string& payload) {
  return Must(Json::Parse(payload)).Erase("signature").Dump();
}

std::string Total(std::string_view flaw, int floods) {
  return fmt::format("({}: {} so far)", flaw, floods * kCopies);
}

class ForgeryTest : public FleetTest {
 protected:
  void Flood(const std::string& topic, const std::string& payload) const {
    MustRun(
        Concat(Concat({"mosquitto_pub"}, Words(stack_.Env("MQTT_ADMIN"))),
               {"-q", "1", "--nodelay", "-t", topic, "-m", payload, "--repeat", std::to_string(kCopies)}));
  }

  const protocol::Topics topics_{};
};

TEST_F(ForgeryTest, TheBridgeIsUnmovedAndCounts) {
  const JoinFile absent = Enroll("absent");
  const JoinFile other = Enroll("other");
  const JoinFile revoked = Enroll("revoked");
  stack_.MustKubectl({"delete", "edgenode", "revoked"});
  RestartBridge();

  // The test speaks for a node that takes its task and stays silent.
  const Message presence{"absent",
                         protocol::Presence{.connection = "c", .version = "v1", .architecture = "arm"}};
  Publish(stack_, topics_.Of(presence), Encode(presence, absent.node_key));
  stack_.Apply(PrePull("forged", {DemoImage()}).On({"absent"}).Manifest());
  AwaitNode(stack_, "forged", "absent", "InProgress");
  const protocol::RunRef run{
      {.name = "forged", .uid = stack_.Get(kPrePullJobs, "forged")["metadata"]["uid"].String()}, 1};
  const protocol::TaskResult failure{
      .run = run, .attempt = "a", .outcome = protocol::Outcome::kFailure, .reason = "genuine"};
  const std::string topic = topics_.Of({"absent", failure});
  const std::string genuine = Encode({"absent", failure}, absent.node_key);
  const size_t lines_before = Occurrences(BridgeLog(), "\n");

  Flood(topic, Unsigned(genuine));
  Flood(topic, Replaced(genuine, "genuine", "altered"));
  Flood(topic, Encode({"absent", failure}, other.node_key));
  Flood(topics_.Of({"other", failure}), Encode({"absent", failure}, other.node_key));
  Flood(topic + "-2", genuine);
  Flood(topics_.Of({"revoked", failure}), Encode({"revoked", failure}, revoked.node_key));
  // One more flood would take "absent" past its budget.
  Flood(topics_.Of({"other", failure}), "not JSON");
  // The bridge takes messages in order, so it has seen them all once it has run this.
  RunJob("after-forgeries", "edge-1");
  EXPECT_EQ(StateOf(NodeOf(StatusOf(stack_, "forged"), "absent")), "InProgress");

  Publish(stack_, topic, genuine);
  AwaitPhase(stack_, "forged", "Failure");
  RestartBridge();
  EXPECT_THAT(BridgeLog(), HasSubstr(Total("bad signature", 3)));
  EXPECT_THAT(BridgeLog(), HasSubstr(Total("misaddressed", 2)));
  EXPECT_THAT(BridgeLog(), HasSubstr(Total("unknown sender", 1)));
  EXPECT_THAT(BridgeLog(), HasSubstr(Total("malformed", 1)));
  EXPECT_LT(Occurrences(BridgeLog(), "\n") - lines_before, 40) << BridgeLog();
}

TEST_F(ForgeryTest, ANodeIsUnmovedAndCounts) {
  const JoinFile join = Enroll("target");
  const auto agent = StartAgent("target");
  AwaitOnline(stack_, "target");
  const std::string image = stack_.Env("REGISTRY") + "/demo/sidecar:v1";
  const protocol::Task task{{{.name = "unasked", .uid = "u"}, 1}, {{"disk"}, {image}}};
  const std::string topic = topics_.Of({"target", task});
  const std::string genuine = Encode({"target", task}, SigningKey());
  const Message usurpation{"target", protocol::RotateKey{join.node_key.Public()}};

  Flood(topic, Unsigned(genuine));
  Flood(topic, Replaced(genuine, R"("uid":"u")", R"("uid":"v")"));
  Flood(topic, Encode({"target", task}, join.node_key));
  Flood(topics_.Of(usurpation), Encode(usurpation, join.node_key));
  Flood(topic, Encode({"edge-1", task}, SigningKey()));
  Flood(topic + "-2", genuine);
  RunJob("after-forged-tasks", "target");

  agent->Stop();
  EXPECT_FALSE(stack_.HasImage("edge-1", image));
  EXPECT_THAT(agent->Output(), HasSubstr(Total("bad signature", 4)));
  EXPECT_THAT(agent->Output(), HasSubstr(Total("misaddressed", 2)));
  EXPECT_LT(Occurrences(agent->Output(), "\n"), 20) << agent->Output();
}

TEST_F(ForgeryTest, ReplaysInBothDirectionsChangeNothing) {
  Enroll("replayed");
  const MqttObserver observer(stack_, "edgejobs/v1/nodes/replayed/#");
  auto agent = StartAgent("replayed");
  RunJob("recorded", "replayed");
  ASSERT_TRUE(Eventually([&] { return !observer.OfType("close").empty(); }));
  agent->Stop();
  AwaitOnline(stack_, "replayed", false);
  const std::vector<SeenMessage> recorded = observer.Messages();
  agent = StartAgent("replayed");
  AwaitOnline(stack_, "replayed");
  const auto versions = [&] {
    return std::pair(stack_.Get("edgenode", "replayed")["metadata"]["resourceVersion"].String(),
                     stack_.Get(kPrePullJobs, "recorded")["metadata"]["resourceVersion"].String());
  };
  const auto before = versions();

  for (const SeenMessage& message : recorded) {
    if (!message.payload.empty()) Flood(message.topic, message.payload);
  }
  RunJob("after-replays", "replayed");
  EXPECT_EQ(versions(), before);
  agent->Stop();
  RestartBridge();
  EXPECT_EQ(Occurrences(agent->Output(), "succeeded"), 1) << agent->Output();
  for (const std::string& log : {agent->Output(), BridgeLog()}) {
    EXPECT_THAT(log, HasSubstr(" more (stale: "));
    EXPECT_LT(Occurrences(log, "\n"), 40) << log;
  }
}

}  // namespace
}  // namespace edgejobs::test
