#include "broker-bridge/core/run/run.h"

#include <algorithm>
#include <tuple>

#include "broker-bridge/core/run/failure_policy.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::core {
namespace {

using Order = Dispatcher::Order;
using Claim = Slots::Claim;

using protocol::Outcome;
using Order = Dispatcher::Order;

ReasonCode CauseOf(const protocol::TaskResult& result) {
  if (result.outcome == Outcome::kSuccessful) return ReasonCode::kNone;
  if (result.outcome == Outcome::kCancelled) return ReasonCode::kCancelled;
  return result.progress.actions.empty() ? ReasonCode::kRefused : ReasonCode::kActionFailed;
}

// Within one attempt, a later result never has a smaller extent.
auto Extent(const protocol::Progress& progress) {
  return std::tuple(progress.actions.size(),
                    std::ranges::count(progress.images, true, &protocol::ImageRecord::ended),
                    BytesOf(progress), progress.images.size());
}

}  // namespace

Run::Run(Context& context, Devices& devices, const Policy& policy, const protocol::JobRef& job,
         JobStatus status)
    : tracker_(std::move(status)),
      scope_{context, devices, policy, tracker_, job.kind},
      dispatcher_(context, tracker_, job),
      stages_(scope_),
      gates_(scope_, stages_),
      offline_nodes_(scope_),
      slots_(tracker_.Size()),
      bytes_pulled_(tracker_.Size()) {
  if (InfoOf(job.kind).exclusive && !tracker_.IsFinished()) devices.turns.Join(job, tracker_);
}

bool Run::HasTask(const std::string& name) const {
  const auto node = tracker_.Find(name);
  return node && tracker_.Node(*node).HasTask();
}

void Run::OnDeviceChanged(const std::string& name, bool connection_changed) {
  const auto node = tracker_.Find(name);
  if (!node || tracker_.Node(*node).HasEnded()) return;
  stages_.OnDevicesChanged();
  Review(*node);
  if (connection_changed && tracker_.Node(*node).HasTask()) dispatcher_.Enqueue(*node, Order::kTask);
}

void Run::OnEdit() {
  stages_.OnEdit();
  gates_.OnEdit();
}

void Run::OnStored(StatusTracker::Revision revision) {
  tracker_.MarkStored(revision);
  dispatcher_.OnStored();
  if (InfoOf(scope_.kind).exclusive) scope_.devices.turns.OnStored();
}

void Run::Resume() {
  silent_since_ = {};
  offline_nodes_.RestartTimers();
  OnEdit();
  ResendTasks();
}

void Run::ResendTasks() {
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasTask()) dispatcher_.Enqueue(node, Order::kTask);
  }
}

void Run::StopIfAnyWait(const std::string& reason) {
  if (tracker_.IsFinished() || tracker_.IsStopped()) return;
  const auto waits = [](const NodeStatus& node) { return !node.HasEnded() && !node.HasTask(); };
  if (std::ranges::any_of(tracker_.Status().nodes, waits)) tracker_.Set(&JobStatus::stop_reason, reason);
}

// Brings one node in line with its device and the gates.
void Run::Review(size_t node) {
  const NodeStatus& status = tracker_.Node(node);
  if (status.HasEnded() || tracker_.IsFinished()) return;
  const bool had_task = status.HasTask();
  if (scope_.devices.cache.Find(status.name) == nullptr) {
    End(node, NodePhase::kFailure, ReasonCode::kRevoked);
  } else if (status.phase == NodePhase::kInProgress) {
    slots_.Set(node, Claim::kHolds, GroupOf(node));
  } else if (IsSuperseded(status)) {
    End(node, NodePhase::kSkipped, ReasonCode::kSuperseded);
    tracker_.SetStage(node, 0);
    stages_.OnDevicesChanged();
  } else {
    Gates::Answer answer = AskGates(node);
    const Claim claim = status.hold ? Claim::kRelease : Claim::kDispatch;
    slots_.Set(node, answer.reason_code == ReasonCode::kQueued ? claim : Claim::kNone, GroupOf(node));
    tracker_.SetNode(node, NodePhase::kPending, answer.reason_code, std::move(answer.reason));
  }
  if (had_task && !status.HasTask()) dispatcher_.Enqueue(node, Order::kCancel);
}

// One field is enough. A later run gives the node the others.
bool Run::IsSuperseded(const NodeStatus& node) const {
  const JobStatus& status = tracker_.Status();
  return scope_.policy.continuous && !node.IsCommitted() &&
         !FieldsLost(status.superseded, node.name, status.work.task).empty();
}

void Run::ReviewIfNeeded() {
  slots_.SetGroupLimit(scope_.policy.per_group.concurrency);
  // A review can itself change what the gates depend on, such as who is last in lockstep.
  for (bool filled = stages_.Fill(); gates_.Refresh() || filled; filled = false) {
    for (size_t node = 0; node < tracker_.Size(); ++node) Review(node);
  }
}

Gates::Answer Run::AskGates(size_t node) const {
  const auto holding = holdings_.find(node);
  return gates_.Ask(tracker_.Node(node),
                    holding == holdings_.end() ? std::nullopt : std::optional(holding->second.hold.needs));
}

// Nodes without the label form one group.
std::string Run::GroupOf(size_t node) const {
  const std::string& key = scope_.policy.per_group.label_key;
  return key.empty() ? key : scope_.devices.cache.LabelsOf(tracker_.Node(node).name)[key];
}

void Run::End(size_t node, NodePhase phase, ReasonCode reason_code, std::string reason) {
  slots_.Set(node, Claim::kNone);
  silent_since_.Clear(node);
  holdings_.erase(node);
  // An unknown node may still report, and then only the attempt that was released counts.
  if (phase != NodePhase::kUnknown) tracker_.SetAttempt(node, "");
  tracker_.SetNode(node, phase, reason_code, std::move(reason));
}

void Run::Release(size_t node, const Holding& holding) {
  tracker_.SetAttempt(node, holding.attempt);
  dispatcher_.EnqueueGoAhead(node, holding.hold.nonce, gates_.IsConfirmed(tracker_.Node(node)));
}

void Run::Advance(std::string_view obstacle) {
  const bool connected = obstacle.empty();
  if (!tracker_.IsFinished()) ApplyRules(connected);
  if (!tracker_.IsFinished()) {
    Wait wait = Waiting(obstacle);
    if (wait.until) wait.until = std::chrono::ceil<std::chrono::seconds>(*wait.until);
    tracker_.Set(&JobStatus::reason, wait.until
                                         ? fmt::format("{}, until {}", wait.reason, FormatTime(*wait.until))
                                         : wait.reason);
    tracker_.Set(&JobStatus::waiting_until, wait.until);
  }
  if (!connected) return;
  for (const size_t node : dispatcher_.Deliver()) {
    if (tracker_.Node(node).phase == NodePhase::kInProgress && !silent_since_.Has(node)) {
      silent_since_.Set(node, scope_.context.now.instant);
    }
  }
}

void Run::ApplyRules(bool connected) {
  if (connected) ExpireTimeouts();
  // An edit that made the policy invalid holds the run until it is mended.
  if (!scope_.policy.problem.empty()) return ReviewIfNeeded();
  ResumeIfAsked(scope_);
  HaltOnFailures(scope_);
  // Each step can clear the way for an earlier one.
  for (bool moved = true; moved;) {
    ReviewIfNeeded();
    if (connected) Dispatch();
    const std::vector<size_t> given_up = connected ? offline_nodes_.Advance() : std::vector<size_t>();
    for (const size_t node : given_up) {
      const bool had_task = tracker_.Node(node).HasTask();
      End(node, NodePhase::kUnknown, ReasonCode::kStayedOffline);
      if (had_task) dispatcher_.Enqueue(node, Order::kCancel);
    }
    moved = !given_up.empty() || stages_.Advance(connected);
  }
  Conclude();
}

void Run::ExpireTimeouts() {
  const Policy& policy = scope_.policy;
  while (const auto node = silent_since_.TakeDue(scope_.context.now.instant - policy.Timeout())) {
    const std::string& wait = tracker_.Node(*node).reason;
    End(*node, NodePhase::kUnknown, ReasonCode::kTimedOut,
        fmt::format("the node timed out: it {} for {} s{}",
                    policy.timeout ? "finished no action" : "made no progress",
                    WholeSeconds(policy.Timeout()), wait.empty() ? "" : ", " + wait));
    dispatcher_.Enqueue(*node, Order::kCancel);
  }
}

void Run::Dispatch() {
  while (tracker_.Count(NodePhase::kInProgress) < scope_.policy.concurrency) {
    const std::optional<size_t> node = slots_.Next();
    if (!node) return;
    // Another job may have come to the node since it was queued.
    if (InfoOf(scope_.kind).exclusive && AskGates(*node).reason_code != ReasonCode::kQueued) {
      Review(*node);
      continue;
    }
    tracker_.SetNode(*node, NodePhase::kInProgress, ReasonCode::kNone);
    tracker_.FlushNow();
    slots_.Set(*node, Claim::kHolds, GroupOf(*node));
    const auto holding = holdings_.find(*node);
    holding != holdings_.end() ? Release(*node, holding->second) : dispatcher_.Enqueue(*node, Order::kTask);
  }
}

void Run::Conclude() {
  const WallTime now = scope_.context.now.wall;
  const Tolerance& tolerance = scope_.policy.tolerance;
  if (tracker_.Count(NodePhase::kInProgress) > 0) return;
  if (tracker_.IsStopped()) return tracker_.Finish(JobPhase::kFailure, tracker_.Status().stop_reason, now);
  if (tracker_.Count(NodePhase::kPending) > 0 || !stages_.AreOver()) return;
  if (!tolerance.ExceededBy(tracker_.CountFailed(), tracker_.CountJudged()))
    return tracker_.Finish(JobPhase::kCompleted, "", now);
  tracker_.Finish(JobPhase::kFailure,
                  DescribeFailures(tracker_.CountFailed(), tracker_.CountJudged(), tolerance), now);
}

Wait Run::Waiting(std::string_view obstacle) const {
  if (!scope_.policy.problem.empty()) return {"waiting for a valid spec: " + scope_.policy.problem};
  if (!obstacle.empty()) return {std::string(obstacle)};
  if (tracker_.IsStopped()) return {tracker_.Status().stop_reason + "; waiting for the nodes in progress"};
  for (const std::optional<Wait>& wait : {gates_.Waiting(), stages_.Waiting(), offline_nodes_.Waiting()}) {
    if (wait) return *wait;
  }
  return {"waiting for the nodes in progress"};
}

Instant Run::NextWake() const {
  Instant wake = dispatcher_.NextWake();
  if (tracker_.IsFinished()) return wake;
  if (silent_since_.Earliest() != kNever)
    wake = std::min(wake, silent_since_.Earliest() + scope_.policy.Timeout());
  if (!scope_.policy.problem.empty()) return wake;
  return std::min({wake, offline_nodes_.NextWake(), stages_.NextWake(), gates_.NextWake()});
}

bool Run::OnResult(const std::string& name, const protocol::TaskResult& result) {
  const auto node = tracker_.Find(name);
  if (!node) {
    // A run's nodes are fixed, so no later status can want this one.
    scope_.context.SendTo(name, DismissalOf(result));
    return false;
  }
  const NodeStatus& status = tracker_.Node(*node);
  if (!status.attempt.empty() && status.attempt != result.attempt) {
    const bool news = status.HasTask();
    if (news) End(*node, NodePhase::kUnknown, ReasonCode::kJournalLost);
    dispatcher_.Enqueue(*node, result.IsFinal() ? Order::kClose : Order::kCancel);
    return news;
  }
  // A cancel that overtakes its task ends a run whose requirements the node never saw.
  if (const auto unmet = protocol::Unmet(tracker_.Status().work.task.requirements, result.requirements_met);
      !unmet.empty() && result.outcome != Outcome::kCancelled) {
    const bool news = !status.HasEnded() && (status.HasTask() || result.IsFinal());
    if (news) End(*node, NodePhase::kFailure, ReasonCode::kAgentTooOld, protocol::ExplainUnmet(unmet));
    if (news || result.IsFinal()) {
      dispatcher_.Enqueue(*node, result.IsFinal() ? Order::kClose : Order::kCancel);
      return news;
    }
  }
  if (result.IsFinal()) {
    const bool news = TakeFinal(*node, result);
    dispatcher_.Enqueue(*node, Order::kClose);
    return news;
  }
  if (status.HasTask()) {
    dispatcher_.OnHeardFrom(*node);
    const bool outdated = Extent(result.progress) < Extent(status.progress);
    const bool progressed = TakeProgress(*node, result.progress);
    // What the node waits for, if anything. It repeats its result, so a late copy does not last.
    if (!outdated && status.phase == NodePhase::kInProgress)
      tracker_.SetNode(*node, status.phase, status.reason_code, result.reason);
    return (result.hold && !outdated && TakeHold(*node, result, *result.hold)) || progressed;
  }
  // After a final result this is only a late copy, and the close that is owed must not be lost to it.
  if ((status.HasEnded() || status.reason_code == ReasonCode::kStopped) && !dispatcher_.Pending(*node)) {
    dispatcher_.Enqueue(*node, Order::kCancel);
  }
  return false;
}

bool Run::TakeFinal(size_t node, const protocol::TaskResult& result) {
  const NodeStatus& status = tracker_.Node(node);
  const NodePhase phase =
      result.outcome == Outcome::kSuccessful ? NodePhase::kSuccessful : NodePhase::kFailure;
  const ReasonCode reason_code = CauseOf(result);
  if (status.phase == NodePhase::kSuccessful || status.phase == NodePhase::kFailure) return false;
  // We asked for this cancellation, and the status says why.
  if (reason_code == ReasonCode::kCancelled &&
      (status.HasEnded() || status.reason_code == ReasonCode::kStopped))
    return false;
  End(node, phase, reason_code, phase == NodePhase::kFailure ? result.reason : "");
  if (phase == NodePhase::kSuccessful) tracker_.SetKey(node, KeyTag(*scope_.devices.cache.Find(status.name)));
  tracker_.SetProgress(node, result.progress);
  tracker_.Set(&JobStatus::ended_nodes_bytes, tracker_.Status().ended_nodes_bytes + BytesOf(result.progress));
  return true;
}

bool Run::TakeProgress(size_t node, const protocol::Progress& progress) {
  const protocol::Progress& known = tracker_.Node(node).progress;
  if (Extent(progress) <= Extent(known)) return false;
  if (progress.actions.size() > known.actions.size()) RestartTimeout(node);
  tracker_.SetProgress(node, progress);
  return true;
}

bool Run::TakeHold(size_t node, const protocol::TaskResult& result, const protocol::Hold& hold) {
  const NodeStatus& status = tracker_.Node(node);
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
    if (dispatcher_.Pending(node) == Order::kRelease || !gates_.HasConsent(status, holding.hold.needs))
      return false;
    // A release that was lost in an outage must not change the node hours later. The timeout ends its wait.
    if (!gates_.IsInsideWindow()) return false;
    tracker_.Touch();
    Release(node, holding);
    return true;
  }
  // It gives up its slot, and if it may go on it is first in line for the next.
  tracker_.SetHold(node, hold.point);
  if (status.stage == 0) stages_.OnDevicesChanged();
  if (status.phase == NodePhase::kInProgress)
    tracker_.SetNode(node, NodePhase::kPending, ReasonCode::kQueued);
  silent_since_.Clear(node);
  dispatcher_.Forget(node);
  dispatcher_.OnHeardFrom(node);
  Review(node);
  return true;
}

bool Run::OnHealthReport(const std::string& name, const protocol::HealthReport& report) {
  const auto node = tracker_.Find(name);
  return node && stages_.OnHealthReport(*node, report);
}

void Run::OnBytesPulled(const std::string& name, int64_t bytes) {
  const auto node = tracker_.Find(name);
  if (!node || bytes <= bytes_pulled_[*node]) return;
  bytes_pulled_[*node] = bytes;
  if (!scope_.policy.timeout) RestartTimeout(*node);
}

void Run::RestartTimeout(size_t node) {
  if (silent_since_.Has(node)) silent_since_.Set(node, scope_.context.now.instant);
}

}  // namespace edgejobs::core
