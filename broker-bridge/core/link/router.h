#pragma once

#include <functional>
#include <string_view>
#include <variant>

#include "broker-bridge/core/link/sender_budget.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "common/protocol/codec.h"

namespace edgejobs::core {

// The engine's way in from the broker. It lets in only what an enrolled node signed, within its budget.
class Router {
 public:
  // The type of protocol::Decode. The simulation wraps that, to spare itself a signature that it has checked
  // before.
  using Decoder = std::function<decltype(protocol::Decode)>;

  struct Ignored {};
  struct RetainedTask {};
  using Route = std::variant<Ignored, RetainedTask, protocol::Rejection, protocol::Message>;

  Router(const protocol::Topics& topics, const Decoder& decode, NodeCache& nodes, SenderBudget& budget)
      : topics_(topics), decode_(decode), nodes_(nodes), budget_(budget) {}

  Route Receive(std::string_view topic, std::string_view payload, bool retained);

 private:
  const protocol::Topics& topics_;
  const Decoder& decode_;
  NodeCache& nodes_;
  SenderBudget& budget_;
};

}  // namespace edgejobs::core
