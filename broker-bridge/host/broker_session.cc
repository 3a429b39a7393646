#include "broker-bridge/host/broker_session.h"

#include "common/protocol/codec.h"

namespace edgejobs::bridge {
namespace {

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
       .pick_certificate = [this] { return keyring_.BridgeCertificate(); }});
  if (!client) return Forward(client);
  client_ = *std::move(client);
  return {};
}

void BrokerSession::Send(core::Send& send) {
  if (!client_) return;
  protocol::Message& message = send.message;
  if (send.sealing)
    std::get<protocol::Task>(message.body).sealed_credentials =
        send.sealing->recipient.Seal(*send.sealing->text);
  ++counters_.messages_sent;
  client_->Publish({fleet_.topics.Of(message), Encode(message, *send.signer), IsRetained(message.body)},
                   LaneOf(message.body));
}

void BrokerSession::Clear(const core::ClearTask& clear) {
  if (client_ && fleet_.broker.retain) client_->Publish({clear.topic, "", /*retained=*/true}, clear.job_name);
}

void BrokerSession::Sweep() {
  if (client_ && fleet_.broker.retain) client_->FetchRetained(fleet_.topics.TasksFilter());
}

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
