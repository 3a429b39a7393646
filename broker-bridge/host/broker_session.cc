#include "broker-bridge/host/broker_session.h"

#include "broker-bridge/api/edge_node.h"
#include "common/base/clock.h"
#include "common/crypto/pem.h"
#include "common/protocol/codec.h"

namespace edgejobs::bridge {
namespace {

using protocol::RejectReason;

// Jobs take turns on the link. Namesakes share topics, so they share a lane and keep their order.
std::string LaneOf(const protocol::Body& body) {
  return std::visit(
      [](const auto& typed) -> std::string {
        if constexpr (requires { typed.run; }) return typed.run.job.name;
        return "";
      },
      body);
}

}  // namespace

BrokerSession::BrokerSession(EventLoop& loop, const Options& options, const pki::Fleet& fleet,
                             EngineHandle& engine, Diagnoses& diagnoses, metrics::Counters& counters)
    : loop_(loop),
      fleet_(fleet),
      engine_(engine),
      diagnoses_(diagnoses),
      counters_(counters),
      keyring_(loop, options.fleet_dir, fleet, [this] { upkeep_.OnRotation(); }),
      upkeep_(loop, keyring_, engine.Enrolled(), options.certificate_lifetime,
              std::bind_front(&BrokerSession::Publish, this)) {}

Result<> BrokerSession::Open(int64_t publishes_per_second) {
  if (link_) return {};
  auto link =
      mqtt::Link::Open(loop_,
                       {.broker = fleet_.broker,
                        .client_id = std::string(protocol::kBridgeIdentity),
                        .filters = fleet_.topics.BridgeFilters(),
                        .keep_alive = 15s,
                        .publishes_per_second = publishes_per_second},
                       {.on_up = [this] { OnLink(true); },
                        .on_down = [this] { OnLink(false); },
                        .on_message = [this](const mqtt::Publication& received) { OnPublication(received); },
                        .pick_certificate = [this] { return keyring_.BridgeCertificate(); }});
  if (!link) return Forward(link);
  link_ = *std::move(link);
  return {};
}

void BrokerSession::Send(protocol::Message message, std::string_view logins) {
  if (!link_) return;
  if (auto* task = std::get_if<protocol::Task>(&message.body); task != nullptr && !logins.empty()) {
    const api::EdgeNode* device = engine_.Enrolled().Find(message.node);
    if (device == nullptr) return;
    task->sealed_credentials = device->key.Seal(logins);
  }
  Publish(message, keyring_.SigningKeys().back());
}

void BrokerSession::Publish(const protocol::Message& message, const PrivateKey& signer) {
  ++counters_.messages_sent;
  link_->Publish({fleet_.topics.Of(message), Encode(message, signer), IsRetained(message.body)},
                 LaneOf(message.body));
}

void BrokerSession::Clear(const core::ClearTask& clear) {
  if (link_ && fleet_.broker.retain) link_->Publish({clear.topic, "", /*retained=*/true}, clear.job_name);
}

void BrokerSession::Sweep() {
  if (link_ && fleet_.broker.retain) link_->FetchRetained(fleet_.topics.TasksFilter());
}

std::optional<WallTime> BrokerSession::BridgeExpiry() const { return ExpiryOf(keyring_.BridgeCertificate()); }

std::optional<WallTime> BrokerSession::AuthorityExpiry() const {
  return ExpiryOf(fleet_.broker.authority_pem);
}

void BrokerSession::OnLink(bool up) {
  connected_ = up;
  engine_.Tell().OnBroker(ReadClocks(), up);
}

void BrokerSession::OnPublication(const mqtt::Publication& publication) {
  const std::string& topic = publication.topic;
  if (publication.payload.empty()) return;
  if (fleet_.topics.IsTask(topic)) {
    // While a sweep is subscribed, our own messages come back too.
    if (publication.retained) engine_.Tell().OnRetainedTask(ReadClocks(), topic);
    return;
  }
  ++counters_.messages_received;
  const api::EdgeNode* sender = engine_.Enrolled().FindByWireName(fleet_.topics.NodeOf(topic));
  if (sender == nullptr)
    return Reject({RejectReason::kUnknownSender, "that node is revoked or not enrolled"}, topic);
  const auto message = Decode(fleet_.topics, topic, publication.payload, {&sender->key, 1});
  if (!message) return Reject(message.error(), topic);
  if (!Deliver(*message)) Reject({RejectReason::kStale, "it tells nothing new"}, topic);
}

void BrokerSession::Reject(const protocol::Rejection& rejection, std::string_view topic) {
  ++counters_.messages_rejected[rejection.reason];
  rejections_.Count(rejection, topic);
}

bool BrokerSession::Deliver(const protocol::Message& message) {
  const auto& [node, body] = message;
  if (const auto* shown = std::get_if<protocol::Certificate>(&body))
    return upkeep_.OnCertificate(node, *shown);
  if (const auto* diagnosis = std::get_if<protocol::Diagnosis>(&body))
    return diagnoses_.OnDiagnosis(node, *diagnosis);
  // Even one that the engine does not believe yet: a node needs the newest key to answer its ping.
  if (const auto* presence = std::get_if<protocol::Presence>(&body)) upkeep_.OnPresence(node, *presence);
  if (const auto* pong = std::get_if<protocol::Pong>(&body)) upkeep_.OnPresence(node, pong->presence);
  return engine_.Tell().OnMessage(ReadClocks(), message);
}

}  // namespace edgejobs::bridge
