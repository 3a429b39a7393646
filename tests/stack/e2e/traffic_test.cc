// What an observer of the broker sees.
#include "tests/stack/e2e/fixture.h"
#include "tests/support/changes.h"
#include "tests/support/schemas/matches_schema.h"

namespace edgejobs::test {
namespace {

using Traffic = EndToEnd;

TEST_F(Traffic, TheDocumentedWatchShowsReadableTasksAndResults) {
  const Process watch(
      Concat(Concat({"mosquitto_sub"}, Words(stack_.Env("MQTT_WATCH"))), {"-v", "-t", "edgejobs/#"}));
  ASSERT_TRUE(watch.EventuallyPrints("edgejobs/v1/nodes/edge-2/presence {"));
  RunTo("Completed", PrePull("watched", {Image()}).On({"edge-2"}));
  EXPECT_TRUE(watch.EventuallyPrints(R"(edgejobs/v1/nodes/edge-2/tasks/imageprepulljob/watched {"body":{)"));
  EXPECT_TRUE(
      watch.EventuallyPrints(R"(edgejobs/v1/nodes/edge-2/results/imageprepulljob/watched {"body":{)"));
  EXPECT_TRUE(watch.EventuallyPrints(Image()));
  EXPECT_TRUE(watch.EventuallyPrints(R"("phase":"Successful")"));
}

TEST_F(Traffic, EveryTypeOfMessageFitsItsSchema) {
  const MqttObserver observer(stack_);
  // A bridge that finds no presence has to ping.
  Stop("bridge");
  Publish(stack_, "edgejobs/v1/nodes/edge-1/presence", "", /*retain=*/true);
  Start("bridge");
  stack_.MustKubectl({"create", "secret", "docker-registry", "traffic", "--docker-server",
                      stack_.Env("REGISTRY"), "--docker-username=ann", "--docker-password=unused"});
  RunTo("Completed", PrePull("good", {Image()}).On({"edge-1"}).With("imageSecrets", "default/traffic"));
  RunTo("Failure", PrePull("bad", {Image("demo/missing:v1")}).On({"edge-1"}));

  const Registry& registry = StalledRegistry();
  Apply(PrePull("dropped", {registry.Image()}).On({"edge-1"}));
  registry.AwaitPulls(1);
  Delete("dropped");
  ASSERT_TRUE(Eventually([&] { return !observer.OfType("close", "/dropped").empty(); }));
  stack_.Kill(Demo(stack_, "edge-1").Part());
  ASSERT_TRUE(Eventually([&] { return !observer.OfType("inventory", "").empty(); }));
  stack_.Start(Demo(stack_, "edge-1").Part());
  Kill("edge-1");  // For its last will.
  AwaitOnline(stack_, "edge-1", false);

  observer.CatchUp();
  std::set<std::string> types;
  for (const SeenMessage& message : observer.Messages()) {
    EXPECT_TRUE(MatchesSchema(message.payload)) << message.topic;
    if (!message.payload.empty()) types.insert(message.Body()["type"].String());
  }
  EXPECT_THAT(types, ElementsAre("cancel", "close", "inventory", "ping", "pong", "presence", "result",
                                 "showInventory", "task"));
}

}  // namespace
}  // namespace edgejobs::test
