#include <algorithm>
#include <tuple>

#include "broker-bridge/rollout/run.h"
#include "common/protocol/capabilities.h"

namespace edgejobs::rollout {
namespace {

using protocol::Outcome;
using Order = Courier::Order;

Cause CauseOf(const protocol::TaskResult& result) {
  if (result.outcome == Outcome::kSuccessful) return Cause::kNone;
  if (result.outcome == Outcome::kCancelled) return Cause::kCancelled;
  return result.progress.actions.empty() ? Cause::kRefused : Cause::kActionFailed;
}

// Within one attempt, a later result never has a smaller extent.
auto Extent(const protocol::Progress& progress) {
  return std::tuple(progress.actions.size(),
                    std::ranges::count(progress.images, true, &protocol::ImageRecord::ended),
                    BytesOf(progress), progress.images.size());
}

}  // namespace

bool Run::OnResult(const std::string& name, const protocol::TaskResult& result) {
  const auto node = ledger_.Find(name);
  if (!node) {
    // A run's nodes are fixed, so no later status can want this one.
    scope_.context.SendTo(name, DismissalOf(result));
    return false;
  }
  const NodeStatus& status = ledger_.Node(*node);
  if (!status.attempt.empty() && status.attempt != result.attempt) {
    const bool news = status.HasTask();
    if (news) End(*node, NodePhase::kUnknown, Cause::kJournalLost);
    courier_.Owe(*node, result.IsFinal() ? Order::kClose : Order::kCancel);
    return news;
  }
  // A cancel that overtakes its task ends a run whose requirements the node never saw.
  if (const auto unmet = protocol::Unmet(ledger_.Status().work.task.requirements, result.requirements_met);
      !unmet.empty() && result.outcome != Outcome::kCancelled) {
    const bool news = !status.HasEnded() && (status.HasTask() || result.IsFinal());
    if (news) End(*node, NodePhase::kFailure, Cause::kAgentTooOld, protocol::ExplainUnmet(unmet));
    if (news || result.IsFinal()) {
      courier_.Owe(*node, result.IsFinal() ? Order::kClose : Order::kCancel);
      return news;
    }
  }
  if (result.IsFinal()) {
    const bool news = TakeFinal(*node, result);
    courier_.Owe(*node, Order::kClose);
    return news;
  }
  if (status.HasTask()) {
    courier_.OnHeardFrom(*node);
    const bool outdated = Extent(result.progress) < Extent(status.progress);
    const bool progressed = TakeProgress(*node, result.progress);
    // What the node waits for, if anything. It repeats its result, so a late copy does not last.
    if (!outdated && status.phase == NodePhase::kInProgress)
      ledger_.SetNode(*node, status.phase, status.cause, result.reason);
    return (result.hold && !outdated && TakeHold(*node, result, *result.hold)) || progressed;
  }
  // After a final result this is only a late copy, and the close that is owed must not be lost to it.
  if ((status.HasEnded() || status.cause == Cause::kStopped) && !courier_.Owed(*node)) {
    courier_.Owe(*node, Order::kCancel);
  }
  return false;
}

bool Run::TakeFinal(size_t node, const protocol::TaskResult& result) {
  const NodeStatus& status = ledger_.Node(node);
  const NodePhase phase =
      result.outcome == Outcome::kSuccessful ? NodePhase::kSuccessful : NodePhase::kFailure;
  const Cause cause = CauseOf(result);
  if (status.phase == NodePhase::kSuccessful || status.phase == NodePhase::kFailure) return false;
  // We asked for this cancellation, and the status says why.
  if (cause == Cause::kCancelled && (status.HasEnded() || status.cause == Cause::kStopped)) return false;
  End(node, phase, cause, phase == NodePhase::kFailure ? result.reason : "");
  if (phase == NodePhase::kSuccessful) ledger_.SetKey(node, KeyTag(*scope_.devices.roster.Find(status.name)));
  ledger_.SetProgress(node, result.progress);
  ledger_.Set(&JobStatus::ended_nodes_bytes, ledger_.Status().ended_nodes_bytes + BytesOf(result.progress));
  return true;
}

bool Run::TakeProgress(size_t node, const protocol::Progress& progress) {
  const protocol::Progress& known = ledger_.Node(node).progress;
  if (Extent(progress) <= Extent(known)) return false;
  if (progress.actions.size() > known.actions.size()) RestartTimeout(node);
  ledger_.SetProgress(node, progress);
  return true;
}

bool Run::TakeHold(size_t node, const protocol::TaskResult& result, const protocol::Hold& hold) {
  const NodeStatus& status = ledger_.Node(node);
  Holding& holding = holdings_[node];
  // Holds are in order only within one attempt. Until a release, the journal may have been lost unnoticed.
  const bool same_attempt = holding.attempt == result.attempt || !status.attempt.empty();
  if (same_attempt && status.hold && hold.point < *status.hold) {
    if (holding.attempt.empty()) holdings_.erase(node);
    return false;
  }
  // A confirmation on the device lasts until it lapses, and that is a later hold.
  const bool confirmed_locally = holding.attempt == result.attempt && holding.hold.point == hold.point &&
                                 holding.hold.needs == protocol::Consent::kNone;
  holding = {hold, result.attempt};
  if (confirmed_locally) holding.hold.needs = protocol::Consent::kNone;

  if (status.phase == NodePhase::kInProgress && !status.attempt.empty() && status.hold == hold.point) {
    if (courier_.Owed(node) == Order::kRelease || !gates_.HasConsent(status, holding.hold.needs))
      return false;
    // A release that was lost in an outage must not change the node hours later. The timeout ends its wait.
    if (!gates_.IsInsideWindow()) return false;
    ledger_.Touch();
    Release(node, holding);
    return true;
  }
  // It gives up its slot, and if it may go on it is first in line for the next.
  ledger_.SetHold(node, hold.point);
  if (status.stage == 0) stages_.OnDevicesChanged();
  if (status.phase == NodePhase::kInProgress) ledger_.SetNode(node, NodePhase::kPending, Cause::kQueued);
  silent_since_.Clear(node);
  courier_.Forget(node);
  courier_.OnHeardFrom(node);
  Review(node);
  return true;
}

bool Run::OnHealthReport(const std::string& name, const protocol::HealthReport& report) {
  const auto node = ledger_.Find(name);
  return node && stages_.OnHealthReport(*node, report);
}

void Run::OnBytesPulled(const std::string& name, int64_t bytes) {
  const auto node = ledger_.Find(name);
  if (!node || bytes <= bytes_pulled_[*node]) return;
  bytes_pulled_[*node] = bytes;
  if (!scope_.policy.timeout) RestartTimeout(*node);
}

void Run::RestartTimeout(size_t node) {
  if (silent_since_.Has(node)) silent_since_.Set(node, scope_.context.now.instant);
}

}  // namespace edgejobs::rollout
