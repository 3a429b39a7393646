#pragma once

#include <functional>
#include <string_view>
#include <variant>

#include "broker-bridge/core/link/sender_budget.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "common/protocol/codec.h"
#include "common/protocol/enrollment.h"

namespace edgejobs::core {

// The engine's way in from the broker. It lets in only what an enrolled node or a token signed, within its
// budget.
class Router {
 public:
  // The type of protocol::Decode. The simulation wraps that, to spare itself a signature that it has checked
  // before.
  using Decoder = std::function<decltype(protocol::Decode)>;

  struct Ignored {};
  struct RetainedTask {};
  using Route = std::variant<Ignored, RetainedTask, protocol::Rejection, protocol::Message>;

  // Takes a token's fingerprint, and may give null.
  using KeyOfToken = std::function<const PublicKey*(const std::string&)>;

  Router(const protocol::Topics& topics, const Decoder& decode, NodeCache& nodes, SenderBudget& budget,
         KeyOfToken key_of_token)
      : topics_(topics),
        decode_(decode),
        nodes_(nodes),
        budget_(budget),
        key_of_token_(std::move(key_of_token)) {}

  Route Receive(std::string_view topic, std::string_view payload, bool retained);

 private:
  Route ReceiveFromSeat(protocol::Seat seat, std::string_view topic, std::string_view payload);

  const protocol::Topics& topics_;
  const Decoder& decode_;
  NodeCache& nodes_;
  SenderBudget& budget_;
  const KeyOfToken key_of_token_;
};

}  // namespace edgejobs::core
