#include "broker-bridge/core/link/router.h"

namespace edgejobs::core {

Router::Route Router::Receive(std::string_view topic, std::string_view payload, bool retained) {
  using enum protocol::RejectReason;
  if (payload.empty()) return Ignored{};
  // While a sweep is subscribed, our own tasks come back too.
  if (topics_.IsTask(topic)) return retained ? Route(RetainedTask{}) : Ignored{};

  const EdgeNode* sender = nodes_.FindByWireName(topics_.NodeOf(topic));
  if (sender == nullptr) return protocol::Rejection{kUnknownSender, "that node is revoked or not enrolled"};
  if (!budget_.Admits(sender->name, payload.size()))
    return protocol::Rejection{kOverBudget, "that node sends too much"};
  auto message = decode_(topics_, topic, payload, {&sender->key, 1});
  if (!message) return message.error();
  return *std::move(message);
}

}  // namespace edgejobs::core
