#include "tests/simulation/parts/wire.h"

#include <unordered_map>

#include "common/protocol/codec.h"

namespace edgejobs::simulation {
namespace {

constexpr size_t kKeySeedBytes = 32;
constexpr size_t kRememberedMax = 30'000;

template <typename Value>
using Memo = std::unordered_map<std::string, Value>;

template <typename Value, typename Compute>
const Value& Remember(Memo<Value>& memo, std::string question, Compute compute) {
  if (const auto found = memo.find(question); found != memo.end()) return found->second;
  if (memo.size() >= kRememberedMax) memo.clear();
  return memo.emplace(std::move(question), compute()).first->second;
}

std::string Summarise(JsonView body) {
  std::string summary = body["type"].String();
  if (body["uid"].Exists()) {
    summary +=
        " " + Label({{.name = body["job"].String(), .uid = body["uid"].String()}, body["run"].Integer()});
  }
  if (body["phase"].Exists())
    summary += " " + (body["cancelled"].Bool() ? "Cancelled" : body["phase"].String());
  for (const JsonView done : body["actionFlow"].Items()) summary += " " + done["action"].String();
  if (body["hold"].Exists()) summary += " holding " + body["hold"].Dump();
  if (body["online"].Exists()) summary += body["online"].Bool() ? " online" : " offline";
  return fmt::format("{} ({})", summary, body["node"].String());
}

}  // namespace

const PrivateKey& KeyOf(std::string_view signer) {
  static Memo<PrivateKey> keys;
  return Remember(keys, std::string(signer), [&] {
    return PrivateKey::FromText(ToBase64(Sha256Hex(signer).substr(0, kKeySeedBytes))).value();
  });
}

const protocol::Topics& FleetTopics() {
  static const protocol::Topics topics;
  return topics;
}

Packet Pack(const protocol::Message& message, std::string_view signer) {
  static Memo<Packet> packets;
  const Json body = protocol::WriteBody(message);
  return Remember(packets, body.Dump().append(signer), [&] {
    return Packet{FleetTopics().Of(message),
                  std::make_shared<Payload>(Payload{Encode(message, KeyOf(signer)), Summarise(body)}),
                  IsRetained(message.body)};
  });
}

std::optional<protocol::Message> Unpack(const Packet& packet, const PublicKey& key) {
  static Memo<std::optional<protocol::Message>> messages;
  return Remember(messages, fmt::format("{} {} {}", key.ToText(), packet.topic, packet.payload->bytes), [&] {
    auto message = Decode(FleetTopics(), packet.topic, packet.payload->bytes, {&key, 1});
    return message ? std::optional(*std::move(message)) : std::nullopt;
  });
}

std::optional<protocol::Message> UnpackUnverified(const Packet& packet) {
  const auto envelope = Json::Parse(packet.payload->bytes);
  if (!envelope) return std::nullopt;
  auto message = protocol::ReadBody((*envelope)["body"]);
  return message ? std::optional(*std::move(message)) : std::nullopt;
}

const std::string& SealFor(const std::string& node, const std::string& logins, size_t variant) {
  static Memo<std::string> seals;
  return Remember(seals, fmt::format("{} {} {}", node, variant, logins),
                  [&] { return KeyOf(node).Public().Seal(logins); });
}

std::string Label(const protocol::RunRef& run) {
  return fmt::format("{}/{} run {}", run.job.name, run.job.uid, run.number);
}

}  // namespace edgejobs::simulation
