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

void Dispatcher::Enqueue(size_t node, PendingCommand pending) {
  Forget(node);
  (pending.needs <= tracker_.Stored() ? due_ : unstored_).emplace(node, std::move(pending));
}

void Dispatcher::Forget(size_t node) {
  repeat_at_.Clear(node);
  repeats_[node] = 0;
  due_.erase(node);
  unstored_.erase(node);
}

std::optional<Dispatcher::Command> Dispatcher::Pending(size_t node) const {
  for (const auto* commands : {&due_, &unstored_}) {
    if (const auto pending = commands->find(node); pending != commands->end()) return pending->second.command;
  }
  return std::nullopt;
}

void Dispatcher::OnHeardFrom(size_t node) {
  // The task is still repeated, slowly: a node that loses its journal at a hold falls silent, and has no
  // timeout.
  if (!Pending(node)) repeat_at_.Set(node, context_.now.instant + kRepeatBackoff.longest);
}

void Dispatcher::OnStored() {
  for (auto next = unstored_.begin(); next != unstored_.end();) {
    const auto entry = next++;
    if (entry->second.needs <= tracker_.Stored()) due_.insert(unstored_.extract(entry));
  }
}

std::vector<size_t> Dispatcher::Deliver() {
  while (const auto node = repeat_at_.TakeDue(context_.now.instant)) due_.emplace(*node, PendingCommand());
  const auto slots = static_cast<int64_t>(tracker_.Count(NodePhase::kInProgress));
  Duration queueing = kRepeatDelayPerSlot * slots;
  if (context_.settings.publishes_per_second > 0)
    queueing += Duration(1s) * kPublishesPerNode * slots / context_.settings.publishes_per_second;
  std::vector<size_t> started;
  for (const auto& [node, pending] : std::exchange(due_, {})) {
    Send(node, pending);
    if (pending.command != Command::kTask && pending.command != Command::kGoAhead) continue;
    // A lost go-ahead is also retried with a task, since the answer to that brings a fresh nonce.
    repeat_at_.Set(node,
                   context_.now.instant + queueing + kRepeatBackoff.Wait(repeats_[node]++, context_.random));
    started.push_back(node);
  }
  return started;
}

void Dispatcher::Dismiss() {
  due_.merge(unstored_);
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasTask()) due_[node] = {Command::kCancel};
  }
  for (const auto& [node, pending] : std::exchange(due_, {})) Send(node, pending);
}

void Dispatcher::Send(size_t node, const PendingCommand& pending) {
  const std::string& name = tracker_.Node(node).name;
  const protocol::RunRef run = RunOf(job_, tracker_.Status());
  switch (pending.command) {
    case Command::kTask:
      return context_.SendTo(name,
                             protocol::Task{run, protocol::WithNewerAgentCheck(tracker_.Status().work.task)});
    case Command::kGoAhead:
      return context_.SendTo(name, protocol::GoAhead{run, pending.nonce, pending.confirmed});
    case Command::kCancel: return context_.SendTo(name, protocol::Cancel{run});
    case Command::kClose: return context_.SendTo(name, protocol::Close{run});
  }
}

}  // namespace edgejobs::core
