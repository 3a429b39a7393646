#include "broker-bridge/core/link/router.h"

namespace edgejobs::core {

Router::Route Router::Receive(std::string_view topic, std::string_view payload, bool retained) {
  using enum protocol::RejectReason;
  if (payload.empty()) return Ignored{};
  // While a sweep is subscribed, our own tasks come back too.
  if (topics_.IsTask(topic)) return retained ? Route(RetainedTask{}) : Ignored{};

  if (auto seat = protocol::Seat::FromIdentity(topics_.NodeOf(topic)))
    return ReceiveFromSeat(*std::move(seat), topic, payload);

  NodeCache::Sender* sender = nodes_.FindSender(topics_.NodeOf(topic));
  if (sender == nullptr) return protocol::Rejection{kUnknownSender, "that node is revoked or not enrolled"};
  if (!budget_.Admits(sender->node->name, payload.size()))
    return protocol::Rejection{kOverBudget, "that node sends too much"};

  // A node sends the same presence every minute, and a large fleet's signatures would keep a core busy.
  decltype(sender->presence_hash) hash{};
  if (topics_.IsPresence(topic)) {
    Sha256Hex(payload).copy(hash.data(), hash.size());
    if (hash == sender->presence_hash)
      return protocol::ReadBody(Json::Parse(payload).value()["body"]).value();
  }
  auto message = decode_(topics_, topic, payload, {&sender->node->key, 1});
  if (!message) return message.error();
  if (std::holds_alternative<protocol::Presence>(message->body)) sender->presence_hash = hash;
  return *std::move(message);
}

// Only a request for enrolment belongs on a seat's topics, so nothing else decodes.
Router::Route Router::ReceiveFromSeat(protocol::Seat seat, std::string_view topic, std::string_view payload) {
  using enum protocol::RejectReason;
  // A token may send as much as so many nodes.
  constexpr size_t kBudgetsPerToken = 8;
  const PublicKey* key = key_of_token_(seat.token);
  if (key == nullptr) return protocol::Rejection{kUnknownSender, "that token is deleted"};
  seat.number %= kBudgetsPerToken;
  if (!budget_.Admits(seat.Identity(), payload.size()))
    return protocol::Rejection{kOverBudget, "that token sends too much"};
  auto message = decode_(topics_, topic, payload, {key, 1});
  return message ? Route(*std::move(message)) : message.error();
}

}  // namespace edgejobs::core
