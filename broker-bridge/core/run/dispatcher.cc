#include "broker-bridge/core/run/dispatcher.h"

#include "common/protocol/messages.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::core {
namespace {

constexpr Backoff kRepeatBackoff{2s, 90s};
// No work waits for a close, so it gives way to other messages for this long after its result came. A node
// repeats that result after 7.5 s at the earliest.
constexpr Duration kCloseWaitMax = 5s;

}  // namespace

Outbox::Dismissal DismissalOf(const std::string& node, const protocol::TaskResult& result) {
  return {node, std::make_shared<const protocol::RunRef>(result.run), result.IsFinal()};
}

protocol::RunRef RunOf(const protocol::JobRef& job, const JobStatus& status) {
  return protocol::RunWithId(job, status.run, status.run_id);
}

Dispatcher::Dispatcher(Context& context, const StatusTracker& tracker, protocol::JobRef job)
    : context_(context),
      tracker_(tracker),
      job_(std::move(job)),
      task_bytes_(ToJson(tracker.Status().work.task).Dump().size()),
      repeats_(tracker.Size()) {}

void Dispatcher::Enqueue(size_t node, PendingCommand pending) {
  Forget(node);
  pending.since = context_.now.instant;
  Commands& commands = pending.needs <= tracker_.Stored() ? DueOf(pending) : unstored_;
  commands.emplace(node, std::move(pending));
}

Dispatcher::Commands& Dispatcher::DueOf(const PendingCommand& pending) {
  if (pending.command != Command::kClose) return due_;
  oldest_close_ = closes_.empty() ? pending.since : std::min(oldest_close_, pending.since);
  return closes_;
}

void Dispatcher::Forget(size_t node) {
  repeat_at_.Clear(node);
  repeats_[node] = 0;
  for (Commands* commands : {&unstored_, &due_, &closes_}) commands->erase(node);
  if (const auto leaving = leaving_.find(node); leaving != leaving_.end())
    leaving->second.awaits_answer = false;
}

std::optional<Dispatcher::Command> Dispatcher::Pending(size_t node) const {
  for (const Commands* commands : {&unstored_, &due_, &closes_}) {
    if (const auto pending = commands->find(node); pending != commands->end()) return pending->second.command;
  }
  return std::nullopt;
}

void Dispatcher::OnHeardFrom(size_t node) {
  if (const auto due = due_.find(node); due != due_.end() && due->second.is_repeat) due_.erase(due);
  if (Pending(node)) return;
  if (const auto leaving = leaving_.find(node); leaving != leaving_.end())
    leaving->second.awaits_answer = false;
  // The task is still repeated, slowly: a node that loses its journal at a hold falls silent, and has no
  // timeout.
  repeat_at_.Set(node, context_.now.instant + kRepeatBackoff.longest);
}

void Dispatcher::OnStored() {
  for (auto next = unstored_.begin(); next != unstored_.end();) {
    const auto entry = next++;
    if (entry->second.needs <= tracker_.Stored()) DueOf(entry->second).insert(unstored_.extract(entry));
  }
}

std::vector<size_t> Dispatcher::Advance() {
  std::vector<size_t> left = TakeLeft();
  while (const auto node = repeat_at_.TakeDue(context_.heard_until))
    due_.emplace(*node, PendingCommand{.is_repeat = true});

  const bool overdue = !closes_.empty() && context_.now.instant >= oldest_close_ + kCloseWaitMax;
  if (overdue || !due_.empty())
    context_.outbox.Offer([this, overdue] { return (overdue && SendFirst(closes_)) || SendFirst(due_); });
  if (!closes_.empty()) context_.outbox.Offer([this] { return SendFirst(closes_); }, /*can_wait=*/true);
  return left;
}

std::vector<size_t> Dispatcher::TakeLeft() {
  std::vector<size_t> left;
  std::erase_if(leaving_, [&](const auto& entry) {
    const auto& [node, leaving] = entry;
    if (!context_.outbox.HasLeft(leaving.ticket)) return false;
    if (Pending(node) != Command::kGoAhead) left.push_back(node);
    // A lost go-ahead is also retried with a task, since the answer to that brings a fresh nonce.
    if (leaving.awaits_answer) {
      repeat_at_.Set(node, context_.now.instant + TransferTime() +
                               kRepeatBackoff.Wait(repeats_[node]++, context_.random));
    }
    return true;
  });
  return left;
}

bool Dispatcher::SendFirst(Commands& commands) {
  if (commands.empty()) return false;
  const auto first = commands.extract(commands.begin());
  const PendingCommand& pending = first.mapped();
  const std::string& name = tracker_.Node(first.key()).name;
  protocol::RunRef run = RunOf(job_, tracker_.Status());
  Outbox& outbox = context_.outbox;
  switch (pending.command) {
    case Command::kTask:
      leaving_[first.key()] = {outbox.Publish(
          {name, protocol::Task{std::move(run), protocol::WithNewerAgentCheck(tracker_.Status().work.task)}},
          task_bytes_)};
      break;
    case Command::kGoAhead:
      leaving_[first.key()] = {
          outbox.Publish({name, protocol::GoAhead{std::move(run), pending.nonce, pending.confirmed}})};
      break;
    case Command::kCancel: outbox.Publish({name, protocol::Cancel{std::move(run)}}); break;
    case Command::kClose: outbox.Publish({name, protocol::Close{std::move(run)}}); break;
  }
  return true;
}

void Dispatcher::HandOver() {
  const auto run = std::make_shared<const protocol::RunRef>(RunOf(job_, tracker_.Status()));
  for (Commands* commands : {&due_, &closes_}) {
    for (const auto& [node, pending] : std::exchange(*commands, {})) {
      if (pending.command == Command::kCancel || pending.command == Command::kClose)
        context_.outbox.Dismiss({tracker_.Node(node).name, run, pending.command == Command::kClose});
    }
  }
}

void Dispatcher::Dismiss() {
  due_.merge(unstored_);
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasTask()) due_[node] = {Command::kCancel};
  }
  HandOver();
}

}  // namespace edgejobs::core
