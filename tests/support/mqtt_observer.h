#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "tests/support/process.h"
#include "tests/support/stack.h"

// Watching and disturbing the stack's broker from outside, with Mosquitto's own clients.
namespace edgejobs::test {

struct SeenMessage {
  std::string topic;
  std::string payload;
  bool retained = false;  // It was there before the subscription.

  // Null unless the payload is one of our envelopes.
  Json Body() const;
};

// Collects every message from the moment that its constructor returns, and the retained ones. After a
// restart of the broker it connects again within seconds, and misses what was sent before that.
class MqttObserver {
 public:
  explicit MqttObserver(const Stack& stack, const std::string& filter = "edgejobs/#");

  // Those seen so far whose topic contains `topic_part`, in order.
  std::vector<SeenMessage> Messages(std::string_view topic_part = {}) const;
  // The same, but only those with this `type` in their body.
  std::vector<SeenMessage> OfType(std::string_view type, std::string_view topic_part = {}) const;

  // Returns once this has seen all that the broker had received before the call.
  void CatchUp() const;

 private:
  const Stack& stack_;
  const std::string marker_topic_;
  Process subscriber_;
};

// Publishes at QoS 1 as the stack's administrator. An empty retained payload clears the topic.
void Publish(const Stack& stack, const std::string& topic, std::string_view payload, bool retain = false);

std::vector<std::string> RetainedTopics(const Stack& stack, const std::string& filter = "edgejobs/#");

}  // namespace edgejobs::test
