#include "broker-bridge/host/broker_session.h"

#include <algorithm>

#include "common/protocol/codec.h"

namespace edgejobs::bridge {
namespace {

// Enough to fill a line of 20 MB/s to a broker that is 100 ms away.
constexpr size_t kWaitingBytesMax = size_t{2} << 20;
// Some wait beside the client's window, so that it does not run dry until the engine's next turn. A new
// job's first task waits behind them, so a small window has few.
constexpr size_t kSpareMessagesMax = 16;

}  // namespace

Result<> BrokerSession::Open(int64_t publishes_per_second) {
  if (client_) return {};
  auto client = mqtt::Client::Open(
      loop_,
      {.broker = fleet_.broker,
       .client_id = std::string(protocol::kBridgeIdentity),
       .filters = fleet_.topics.BridgeFilters(),
       .keep_alive = 15s,
       .publishes_per_second = publishes_per_second},
      {.on_up = [this] { OnConnection(true); },
       .on_down = [this] { OnConnection(false); },
       .on_message = [this](const mqtt::Publication& received) { OnPublication(received); },
       .pick_certificates =
           [this](mqtt::BrokerAccess& broker) {
             broker.certificate_pem = keyring_.BridgeCertificate();
             broker.ca_pem = keyring_.Fleet().broker.ca_pem;
           },
       .on_acknowledged = [this] { engine_.Tell(); }});
  if (!client) return Forward(client);
  client_ = *std::move(client);
  return {};
}

core::Credit BrokerSession::Credit() {
  if (!client_) return {};
  const mqtt::Load load = client_->CurrentLoad();
  const size_t waiting_max = load.window + std::min(kSpareMessagesMax, load.window / 2);
  return {.messages = waiting_max - std::min(waiting_max, load.waiting),
          .bytes = kWaitingBytesMax - std::min(kWaitingBytesMax, load.waiting_bytes),
          .unacknowledged = load.waiting,
          .has_backlog = load.has_backlog};
}

void BrokerSession::Send(core::Send& send) {
  protocol::Message& message = send.message;
  if (send.sealing) SealedPartOf(message.body) = send.sealing->recipient.Seal(*send.sealing->text);
  ++counters_.messages_sent;
  client_->Publish({fleet_.topics.Of(message), Encode(message, *send.signer), IsRetained(message.body)});
}

void BrokerSession::Clear(const core::ClearTask& clear) {
  client_->Publish({clear.topic, "", /*retained=*/true});
}

void BrokerSession::Revoke(const core::PublishRevocations& publish) {
  std::string lines;
  for (const api::Revocation& revocation : publish.revocations) {
    const auto key = PublicKey::FromText(revocation.key);
    lines += (key ? pki::SerialOfNode(*key) : pki::SerialOfObserver(revocation.observer)) + "\n";
    if (lines.size() >= protocol::kMessageBytesMax / 2 || &revocation == &publish.revocations.back())
      client_->Publish({fleet_.topics.OfRevocations(), std::exchange(lines, "")});
  }
}

void BrokerSession::Sweep() { client_->FetchRetained(fleet_.topics.TasksFilter()); }

void BrokerSession::OnConnection(bool up) {
  connected_ = up;
  engine_.Tell().OnBroker(ReadClocks(), up);
}

void BrokerSession::OnPublication(const mqtt::Publication& publication) {
  const auto [from_node, rejection] = engine_.Tell().OnPublication(ReadClocks(), publication.topic,
                                                                   publication.payload, publication.retained);
  if (from_node) ++counters_.messages_received;
  if (!rejection) return;
  ++counters_.messages_rejected[rejection->reason];
  rejections_.Count(*rejection, publication.topic);
}

}  // namespace edgejobs::bridge
