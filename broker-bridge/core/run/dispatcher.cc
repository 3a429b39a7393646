#include "broker-bridge/core/run/dispatcher.h"

#include "common/protocol/messages.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::core {
namespace {

constexpr Backoff kRepeatBackoff{2s, 90s};
// No work waits for a close, so it gives way to other messages, but it should come before the node repeats
// its result, after 7.5 s at the earliest. A much longer wait lets closes pile up until repeats fill the
// link.
constexpr Duration kCloseWaitMax = 5s;
constexpr Instant kAnyTime = kNever - 1ms;

}  // namespace

protocol::RunRef RunOf(const protocol::JobRef& job, const JobStatus& status) {
  return protocol::RunWithId(job, status.run, status.run_id);
}

Dispatcher::Dispatcher(Context& context, const StatusTracker& tracker, protocol::JobRef job)
    : context_(context), tracker_(tracker), job_(std::move(job)), repeats_(tracker.Size()) {
  if (tracker.Status().cancelled) CancelTasks();
}

void Dispatcher::Enqueue(size_t node, PendingCommand pending) {
  Forget(node);
  pending.close_by = context_.now.instant + kCloseWaitMax;
  if (pending.needs <= tracker_.Stored()) return MakeDue(node, std::move(pending));
  unstored_.emplace(node, std::move(pending));
}

void Dispatcher::MakeDue(size_t node, PendingCommand pending) {
  if (pending.command == Command::kClose) return closes_.Set(node, pending.close_by);
  due_.emplace(node, std::move(pending));
}

void Dispatcher::Forget(size_t node) {
  repeat_at_.Clear(node);
  repeats_[node] = 0;
  unstored_.erase(node);
  due_.erase(node);
  closes_.Clear(node);
  if (const auto leaving = leaving_.find(node); leaving != leaving_.end())
    leaving->second.awaits_answer = false;
}

std::optional<Dispatcher::Command> Dispatcher::Pending(size_t node) const {
  for (const Commands* commands : {&unstored_, &due_}) {
    if (const auto pending = commands->find(node); pending != commands->end()) return pending->second.command;
  }
  return closes_.Has(node) ? std::optional(Command::kClose) : std::nullopt;
}

void Dispatcher::OnHeardFrom(size_t node) {
  // Progress does not answer a cancel, which may have been lost.
  if (cancels_from_) return;
  if (const auto due = due_.find(node); due != due_.end() && due->second.is_repeat) due_.erase(due);
  if (Pending(node)) return;
  if (const auto leaving = leaving_.find(node); leaving != leaving_.end())
    leaving->second.awaits_answer = false;
  // The task is still repeated, slowly: a node that loses its journal at a hold falls silent, and has no
  // timeout.
  repeat_at_.Set(node, context_.now.instant + kRepeatBackoff.longest);
}

void Dispatcher::OnStored() {
  std::erase_if(unstored_, [this](const auto& entry) {
    const bool is_stored = entry.second.needs <= tracker_.Stored();
    if (is_stored) MakeDue(entry.first, entry.second);
    return is_stored;
  });
}

Duration Dispatcher::TransferTime() const {
  const auto credentials = context_.secrets.CredentialsOf(job_);
  // They travel in base64.
  return protocol::TransferTime(spec_bytes_ + (credentials ? credentials->size() : delivery_bytes_) * 4 / 3);
}

std::vector<size_t> Dispatcher::Advance() {
  if (spec_bytes_ == 0) spec_bytes_ = ToJson(tracker_.Status().work.task).Dump().size();
  std::vector<size_t> left = TakeLeft();
  while (const auto node = repeat_at_.TakeDue(context_.heard_until))
    due_.emplace(*node, PendingCommand{.is_repeat = true});

  if (closes_.Earliest() <= context_.now.instant || !due_.empty())
    context_.outbox.Offer([this] { return SendClose(context_.now.instant) || SendDue(); });
  if (closes_.Earliest() != kNever)
    context_.outbox.Offer([this] { return SendClose(kAnyTime); }, /*can_wait=*/true);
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

bool Dispatcher::SendDue() {
  if (due_.empty()) return false;
  const auto later = due_.lower_bound(next_due_);
  const auto next = due_.extract(later != due_.end() ? later : due_.begin());
  next_due_ = due_.empty() ? 0 : next.key() + 1;
  Send(next.key(), next.mapped());
  return true;
}

bool Dispatcher::SendClose(Instant due_by) {
  const std::optional<size_t> node = closes_.TakeDue(due_by);
  if (node) Send(*node, {Command::kClose});
  return node.has_value();
}

bool Dispatcher::SetTransfer(const api::Transfer& transfer) {
  has_asked_for_grants_ |= transfer.is_set;
  const bool needed_grants = std::exchange(needs_grants_, transfer.is_set);
  const bool required_transfer = std::exchange(requires_transfer_, transfer.IsBinding());
  return (needs_grants_ && !needed_grants) || (requires_transfer_ && !required_transfer);
}

protocol::TaskSpec Dispatcher::SpecToSend() const {
  protocol::TaskSpec spec = tracker_.Status().work.task;
  spec.needs_grants = needs_grants_;
  if (requires_transfer_) spec.requirements.emplace_back(protocol::kTransferCapability);
  return protocol::WithNewerAgentCheck(std::move(spec));
}

// A node that can get none is told why, and fails with that.
std::string Dispatcher::DeliveryFor(const std::string& node) {
  const protocol::ConfigChange& change = tracker_.Status().work.task.config;
  if (!change.HasSources()) return "";
  std::string delivery = ToJson(context_.deliverables.For(change, node)).Dump();
  delivery_bytes_ = std::max(delivery_bytes_, delivery.size());
  return delivery;
}

void Dispatcher::Send(size_t node, const PendingCommand& pending) {
  const std::string& name = tracker_.Node(node).name;
  protocol::RunRef run = RunOf(job_, tracker_.Status());
  Outbox& outbox = context_.outbox;
  const bool gives_work = pending.command == Command::kTask || pending.command == Command::kGoAhead;
  if (gives_work && cancels_from_ && *cancels_from_ <= tracker_.Stored()) {
    leaving_[node] = {outbox.Publish({name, protocol::Cancel{std::move(run)}})};
    return;
  }
  switch (pending.command) {
    case Command::kTask:
      leaving_[node] = {outbox.Publish({name, protocol::Task{std::move(run), SpecToSend()}}, spec_bytes_,
                                       DeliveryFor(name))};
      break;
    case Command::kGoAhead:
      leaving_[node] = {
          outbox.Publish({name, protocol::GoAhead{std::move(run), pending.nonce, pending.confirmed}})};
      break;
    case Command::kCancel: outbox.Publish({name, protocol::Cancel{std::move(run)}}); break;
    case Command::kClose: outbox.Publish({name, protocol::Close{std::move(run)}}); break;
  }
}

void Dispatcher::HandOver() {
  const protocol::RunRef run = RunOf(job_, tracker_.Status());
  for (const auto& [node, pending] : std::exchange(due_, {})) {
    if (pending.command == Command::kCancel || pending.command == Command::kClose)
      context_.outbox.Dismiss(tracker_.Node(node).name, run, pending.command == Command::kClose);
  }
  while (const auto node = closes_.TakeDue(kAnyTime))
    context_.outbox.Dismiss(tracker_.Node(*node).name, run, /*close=*/true);
}

void Dispatcher::Dismiss() {
  due_.merge(unstored_);
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasTask()) due_[node] = {Command::kCancel};
  }
  HandOver();
}

}  // namespace edgejobs::core
