#include "broker-bridge/core/router.h"

namespace edgejobs::core {

Router::Route Router::Receive(std::string_view topic, std::string_view payload, bool retained) const {
  if (payload.empty()) return Ignored{};
  // While a sweep is subscribed, our own tasks come back too.
  if (topics_.IsTask(topic)) return retained ? Route(RetainedTask{}) : Ignored{};

  const EdgeNode* sender = nodes_.FindByWireName(topics_.NodeOf(topic));
  if (sender == nullptr)
    return protocol::Rejection{protocol::RejectReason::kUnknownSender,
                               "that node is revoked or not enrolled"};
  auto message = decode_(topics_, topic, payload, {&sender->key, 1});
  if (!message) return message.error();
  return *std::move(message);
}

void Router::Send(protocol::Message message) {
  std::optional<Send::Sealing> sealing;
  if (const auto* task = std::get_if<protocol::Task>(&message.body)) {
    if (auto credentials = secrets_.CredentialsOf(JobOfRun(task->run));
        credentials && !credentials->empty()) {
      const EdgeNode* recipient = nodes_.Find(message.node);
      if (recipient == nullptr) return;
      sealing = {recipient->key, std::move(credentials)};
    }
  } else if (const auto* cancel = std::get_if<protocol::Cancel>(&message.body)) {
    retained_tasks_.OnDismissing(message.node, cancel->run.job);
  } else if (const auto* close = std::get_if<protocol::Close>(&message.body)) {
    retained_tasks_.OnDismissing(message.node, close->run.job);
  }
  effects_.emplace_back(core::Send{std::move(message), signer_, std::move(sealing)});
}

}  // namespace edgejobs::core
