#include "tests/support/mqtt_observer.h"

#include <charconv>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::test {
namespace {

// One line for each message: whether it was retained, its payload in hex, and its topic.
constexpr const char* kLineFormat = "%r %x %t";
constexpr const char* kMarkerPrefix = "observers/";

std::string FreshId() { return Random(RandomSeed()).Id(); }

Argv AsAdministrator(const Stack& stack, const std::string& program, const Argv& arguments) {
  return Concat(Concat({program, "-q", "1", "--nodelay"}, Words(stack.Env("MQTT_ADMIN"))), arguments);
}

std::string ToHex(std::string_view bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string FromHex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    unsigned char byte = 0;
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, byte, 16);
    bytes[i] = static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

Json SeenMessage::Body() const {
  const Result<Json> envelope = Json::Parse(payload);
  return envelope ? Json((*envelope)["body"]) : Json();
}

MqttObserver::MqttObserver(const Stack& stack, const std::string& filter)
    : stack_(stack),
      marker_topic_(kMarkerPrefix + FreshId()),
      subscriber_(
          AsAdministrator(stack, "mosquitto_sub", {"-F", kLineFormat, "-t", filter, "-t", marker_topic_}),
          {.split_output = true}) {
  CatchUp();
}

void MqttObserver::CatchUp() const {
  // Retained, the marker also arrives if the subscription is not yet in place.
  const std::string marker = FreshId();
  Publish(stack_, marker_topic_, marker, true);
  if (!subscriber_.EventuallyPrints(ToHex(marker))) {
    throw std::runtime_error("the observer hears nothing from the broker: " + subscriber_.Errors());
  }
}

std::vector<SeenMessage> MqttObserver::Messages(std::string_view topic_part) const {
  const std::string output = subscriber_.Output();
  std::vector<std::string_view> lines = Split(output, '\n');
  lines.pop_back();  // It is empty, or still being written.
  std::vector<SeenMessage> messages;
  for (const std::string_view line : lines) {
    const size_t hex_start = line.find(' ') + 1;
    const size_t hex_end = line.find(' ', hex_start);
    const std::string_view topic = line.substr(hex_end + 1);
    if (topic.starts_with(kMarkerPrefix) || topic.find(topic_part) == std::string_view::npos) continue;
    messages.push_back(
        {std::string(topic), FromHex(line.substr(hex_start, hex_end - hex_start)), line.starts_with('1')});
  }
  return messages;
}

std::vector<SeenMessage> MqttObserver::OfType(std::string_view type, std::string_view topic_part) const {
  std::vector<SeenMessage> messages = Messages(topic_part);
  std::erase_if(messages,
                [&](const SeenMessage& message) { return message.Body()["type"].String() != type; });
  return messages;
}

void Publish(const Stack& stack, const std::string& topic, std::string_view payload, bool retain) {
  Argv arguments = {"-t", topic, payload.empty() ? "--null-message" : "--stdin-file"};
  if (retain) arguments.emplace_back("--retain");
  MustRun(AsAdministrator(stack, "mosquitto_pub", arguments), payload);
}

std::vector<std::string> RetainedTopics(const Stack& stack, const std::string& filter) {
  const MqttObserver observer(stack, filter);
  std::vector<std::string> topics;
  for (const SeenMessage& message : observer.Messages()) {
    if (message.retained) topics.push_back(message.topic);
  }
  return topics;
}

}  // namespace edgejobs::test
