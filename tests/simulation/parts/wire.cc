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
  if (body["downloads"].Exists()) summary += " " + body["downloads"].Dump();
  if (body["inventoryHash"].Exists()) summary += " inventory " + body["inventoryHash"].String();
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

const PrivateKey& BridgeKey(size_t rotations) { return KeyOf(fmt::format("bridge-{}", rotations)); }

const protocol::Topics& FleetTopics() {
  static const protocol::Topics topics;
  return topics;
}

Packet Pack(const protocol::Message& message, const PrivateKey& signer) {
  static Memo<Packet> packets;
  const Json body = protocol::WriteBody(message);
  return Remember(packets, body.Dump() + signer.Public().ToText(), [&] {
    return Packet{FleetTopics().Of(message),
                  std::make_shared<Payload>(Payload{Encode(message, signer), Summarise(body)}),
                  IsRetained(message.body)};
  });
}

tl::expected<protocol::Message, protocol::Rejection> Unpack(std::string_view topic, std::string_view payload,
                                                            std::span<const PublicKey> senders) {
  static Memo<tl::expected<protocol::Message, protocol::Rejection>> messages;
  std::string question = fmt::format("{} {} ", topic, payload);
  for (const PublicKey& key : senders) question += key.ToText();
  return Remember(messages, std::move(question),
                  [&] { return Decode(FleetTopics(), topic, payload, senders); });
}

std::optional<protocol::Message> UnpackUnverified(std::string_view payload) {
  const auto envelope = Json::Parse(payload);
  if (!envelope) return std::nullopt;
  auto message = protocol::ReadBody((*envelope)["body"]);
  return message ? std::optional(*std::move(message)) : std::nullopt;
}

const std::string& SealFor(const PublicKey& recipient, const std::string& text, size_t variant) {
  static Memo<std::string> seals;
  return Remember(seals, fmt::format("{} {} {}", recipient.ToText(), variant, text),
                  [&] { return recipient.Seal(text); });
}

std::string Label(const protocol::RunRef& run) {
  return fmt::format("{}/{} run {}", run.job.name, run.job.uid, run.number);
}

}  // namespace edgejobs::simulation
