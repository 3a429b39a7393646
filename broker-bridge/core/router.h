#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <variant>

#include "broker-bridge/core/effects.h"
#include "broker-bridge/core/jobs/retained_tasks.h"
#include "broker-bridge/core/jobs/secret_cache.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "common/protocol/codec.h"

namespace edgejobs::core {

// The engine's way to and from the broker. It lets in only what an enrolled node signed, and says how each
// message that goes out is to be signed and sealed.
class Router {
 public:
  // The type of protocol::Decode. The simulation wraps that, to spare itself a signature that it has checked
  // before.
  using Decoder = std::function<decltype(protocol::Decode)>;

  struct Ignored {};
  struct RetainedTask {};
  using Route = std::variant<Ignored, RetainedTask, protocol::Rejection, protocol::Message>;

  Router(Effects& effects, const protocol::Topics& topics, const Decoder& decode, const NodeCache& nodes,
         const SecretCache& secrets, RetainedTasks& retained_tasks)
      : effects_(effects),
        topics_(topics),
        decode_(decode),
        nodes_(nodes),
        secrets_(secrets),
        retained_tasks_(retained_tasks) {}

  Route Receive(std::string_view topic, std::string_view payload, bool retained) const;

  void SetSigner(std::shared_ptr<const PrivateKey> signer) { signer_ = std::move(signer); }
  void Send(protocol::Message message);

 private:
  Effects& effects_;
  const protocol::Topics& topics_;
  const Decoder& decode_;
  const NodeCache& nodes_;
  const SecretCache& secrets_;
  RetainedTasks& retained_tasks_;
  std::shared_ptr<const PrivateKey> signer_;
};

}  // namespace edgejobs::core
