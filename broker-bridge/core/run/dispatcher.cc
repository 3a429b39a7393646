#include "broker-bridge/core/run/dispatcher.h"

#include "common/protocol/messages.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::core {
namespace {

constexpr Backoff kRepeatBackoff{2s, 90s};
// Tasks and results queue behind each other, so a wide job is slower to be answered.
constexpr Duration kRepeatDelayPerSlot = 2ms;
constexpr int64_t kPublishesPerNode = 3;  // The task, the close and the clearing.

}  // namespace

protocol::Body DismissalOf(const protocol::TaskResult& result) {
  if (result.IsFinal()) return protocol::Close{result.run};
  return protocol::Cancel{result.run};
}

protocol::RunRef RunOf(const protocol::JobRef& job, const JobStatus& status) {
  return protocol::RunWithId(job, status.run, status.run_id);
}

void Dispatcher::Enqueue(size_t node, PendingCommand command) {
  Forget(node);
  (command.needs <= tracker_.Stored() ? due_ : unstored_).emplace(node, std::move(command));
}

void Dispatcher::Forget(size_t node) {
  repeat_at_.Clear(node);
  repeats_[node] = 0;
  due_.erase(node);
  unstored_.erase(node);
}

std::optional<Dispatcher::Order> Dispatcher::Pending(size_t node) const {
  for (const auto* letters : {&due_, &unstored_}) {
    if (const auto command = letters->find(node); command != letters->end()) return command->second.order;
  }
  return std::nullopt;
}

void Dispatcher::OnHeardFrom(size_t node) {
  // That holds for a node at a hold too: one that loses its journal there falls silent, and has no timeout.
  if (!Pending(node)) repeat_at_.Set(node, context_.now.instant + kRepeatBackoff.longest);
}

void Dispatcher::OnStored() {
  for (auto owed = unstored_.begin(); owed != unstored_.end();) {
    const auto entry = owed++;
    if (entry->second.needs <= tracker_.Stored()) due_.insert(unstored_.extract(entry));
  }
}

std::vector<size_t> Dispatcher::Deliver() {
  while (const auto node = repeat_at_.TakeDue(context_.now.instant)) due_.emplace(*node, PendingCommand());
  const auto slots = static_cast<int64_t>(tracker_.Count(NodePhase::kInProgress));
  Duration queueing = kRepeatDelayPerSlot * slots;
  if (context_.publishes_per_second > 0)
    queueing += Duration(1s) * kPublishesPerNode * slots / context_.publishes_per_second;
  std::vector<size_t> started;
  for (const auto& [node, command] : std::exchange(due_, {})) {
    Send(node, command);
    if (command.order != Order::kTask && command.order != Order::kRelease) continue;
    // A lost release is mended by a task too, since the answer to that brings a fresh nonce.
    repeat_at_.Set(node,
                   context_.now.instant + queueing + kRepeatBackoff.Wait(repeats_[node]++, context_.random));
    started.push_back(node);
  }
  return started;
}

void Dispatcher::Dismiss() {
  due_.merge(unstored_);
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasTask()) due_[node] = {Order::kCancel};
  }
  for (const auto& [node, command] : std::exchange(due_, {})) Send(node, command);
}

void Dispatcher::Send(size_t node, const PendingCommand& command) {
  const std::string& name = tracker_.Node(node).name;
  const protocol::RunRef run = RunOf(job_, tracker_.Status());
  switch (command.order) {
    case Order::kTask:
      return context_.SendTo(name,
                             protocol::Task{run, protocol::WithNewerAgentCheck(tracker_.Status().work.task)});
    case Order::kRelease:
      return context_.SendTo(name, protocol::GoAhead{run, command.nonce, command.confirmed});
    case Order::kCancel: return context_.SendTo(name, protocol::Cancel{run});
    case Order::kClose: return context_.SendTo(name, protocol::Close{run});
  }
}

}  // namespace edgejobs::core
