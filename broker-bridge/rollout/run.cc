#include "broker-bridge/rollout/run.h"

#include <algorithm>

#include "broker-bridge/rollout/halts.h"

namespace edgejobs::rollout {
namespace {

using Order = Courier::Order;
using Claim = Slots::Claim;

}  // namespace

Run::Run(Context& context, Devices& devices, const Policy& policy, const protocol::JobRef& job,
         JobStatus status)
    : ledger_(std::move(status)),
      scope_{context, devices, policy, ledger_, job.kind},
      courier_(context, ledger_, job),
      stages_(scope_),
      gates_(scope_, stages_),
      absentees_(scope_),
      slots_(ledger_.Size()),
      bytes_pulled_(ledger_.Size()) {
  if (IsDisruptive(job.kind) && !ledger_.IsFinished()) devices.turns.Join(job, ledger_);
}

bool Run::HasTask(const std::string& name) const {
  const auto node = ledger_.Find(name);
  return node && ledger_.Node(*node).HasTask();
}

void Run::OnDeviceChanged(const std::string& name, bool connection_changed) {
  const auto node = ledger_.Find(name);
  if (!node || ledger_.Node(*node).HasEnded()) return;
  stages_.OnDevicesChanged();
  Review(*node);
  if (connection_changed && ledger_.Node(*node).HasTask()) courier_.Owe(*node, Order::kTask);
}

void Run::OnEdit() {
  stages_.OnEdit();
  gates_.OnEdit();
}

void Run::OnStored(Ledger::Revision revision) {
  ledger_.MarkStored(revision);
  courier_.OnStored();
  if (IsDisruptive(scope_.kind)) scope_.devices.turns.OnStored();
}

void Run::Resume() {
  silent_since_ = {};
  absentees_.RestartTimers();
  OnEdit();
  ResendTasks();
}

void Run::ResendTasks() {
  for (size_t node = 0; node < ledger_.Size(); ++node) {
    if (ledger_.Node(node).HasTask()) courier_.Owe(node, Order::kTask);
  }
}

void Run::StopIfAnyWait(const std::string& reason) {
  if (ledger_.IsFinished() || ledger_.IsStopped()) return;
  const auto waits = [](const NodeStatus& node) { return !node.HasEnded() && !node.HasTask(); };
  if (std::ranges::any_of(ledger_.Status().nodes, waits)) ledger_.Set(&JobStatus::stop_reason, reason);
}

// Brings one node in line with its device and the gates.
void Run::Review(size_t node) {
  const NodeStatus& status = ledger_.Node(node);
  if (status.HasEnded() || ledger_.IsFinished()) return;
  const bool had_task = status.HasTask();
  if (scope_.devices.roster.Find(status.name) == nullptr) {
    End(node, NodePhase::kFailure, Cause::kRevoked);
  } else if (status.phase == NodePhase::kInProgress) {
    slots_.Set(node, Claim::kHolds, GroupOf(node));
  } else if (IsSuperseded(status)) {
    End(node, NodePhase::kSkipped, Cause::kSuperseded);
    ledger_.SetStage(node, 0);
    stages_.OnDevicesChanged();
  } else {
    Gates::Answer answer = AskGates(node);
    const Claim claim = status.hold ? Claim::kRelease : Claim::kDispatch;
    slots_.Set(node, answer.cause == Cause::kQueued ? claim : Claim::kNone, GroupOf(node));
    ledger_.SetNode(node, NodePhase::kPending, answer.cause, std::move(answer.reason));
  }
  if (had_task && !status.HasTask()) courier_.Owe(node, Order::kCancel);
}

// One field is enough. A later run gives the node the others.
bool Run::IsSuperseded(const NodeStatus& node) const {
  const JobStatus& status = ledger_.Status();
  return scope_.policy.continuous && !node.IsCommitted() &&
         !FieldsLost(status.superseded, node.name, status.work.task).empty();
}

void Run::ReviewIfNeeded() {
  slots_.SetGroupLimit(scope_.policy.per_group.concurrency);
  // A review can itself change what the gates depend on, such as who is last in lockstep.
  for (bool filled = stages_.Fill(); gates_.Refresh() || filled; filled = false) {
    for (size_t node = 0; node < ledger_.Size(); ++node) Review(node);
  }
}

Gates::Answer Run::AskGates(size_t node) const {
  const auto holding = holdings_.find(node);
  return gates_.Ask(ledger_.Node(node),
                    holding == holdings_.end() ? std::nullopt : std::optional(holding->second.hold.needs));
}

// Nodes without the label form one group.
std::string Run::GroupOf(size_t node) const {
  const std::string& key = scope_.policy.per_group.label_key;
  return key.empty() ? key : scope_.devices.roster.LabelsOf(ledger_.Node(node).name)[key];
}

void Run::End(size_t node, NodePhase phase, Cause cause, std::string reason) {
  slots_.Set(node, Claim::kNone);
  silent_since_.Clear(node);
  holdings_.erase(node);
  // An unknown node may still report, and then only the attempt that was released counts.
  if (phase != NodePhase::kUnknown) ledger_.SetAttempt(node, "");
  ledger_.SetNode(node, phase, cause, std::move(reason));
}

void Run::Release(size_t node, const Holding& holding) {
  ledger_.SetAttempt(node, holding.attempt);
  courier_.OweRelease(node, holding.hold.nonce, gates_.IsConfirmed(ledger_.Node(node)));
}

void Run::Advance(std::string_view obstacle) {
  const bool connected = obstacle.empty();
  if (!ledger_.IsFinished()) ApplyRules(connected);
  if (!ledger_.IsFinished()) {
    Wait wait = Waiting(obstacle);
    if (wait.until) wait.until = std::chrono::ceil<std::chrono::seconds>(*wait.until);
    ledger_.Set(&JobStatus::reason,
                wait.until ? fmt::format("{}, until {}", wait.reason, FormatTime(*wait.until)) : wait.reason);
    ledger_.Set(&JobStatus::waiting_until, wait.until);
  }
  if (!connected) return;
  for (const size_t node : courier_.Deliver()) {
    if (ledger_.Node(node).phase == NodePhase::kInProgress && !silent_since_.Has(node)) {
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
    const std::vector<size_t> given_up = connected ? absentees_.Advance() : std::vector<size_t>();
    for (const size_t node : given_up) {
      const bool had_task = ledger_.Node(node).HasTask();
      End(node, NodePhase::kUnknown, Cause::kStayedOffline);
      if (had_task) courier_.Owe(node, Order::kCancel);
    }
    moved = !given_up.empty() || stages_.Advance(connected);
  }
  Conclude();
}

void Run::ExpireTimeouts() {
  const Policy& policy = scope_.policy;
  while (const auto node = silent_since_.TakeDue(scope_.context.now.instant - policy.Timeout())) {
    const std::string& wait = ledger_.Node(*node).reason;
    End(*node, NodePhase::kUnknown, Cause::kTimedOut,
        fmt::format("the node timed out: it {} for {} s{}",
                    policy.timeout ? "finished no action" : "made no progress",
                    WholeSeconds(policy.Timeout()), wait.empty() ? "" : ", " + wait));
    courier_.Owe(*node, Order::kCancel);
  }
}

void Run::Dispatch() {
  while (ledger_.Count(NodePhase::kInProgress) < scope_.policy.concurrency) {
    const std::optional<size_t> node = slots_.Next();
    if (!node) return;
    // Another job may have come to the node since it was queued.
    if (IsDisruptive(scope_.kind) && AskGates(*node).cause != Cause::kQueued) {
      Review(*node);
      continue;
    }
    ledger_.SetNode(*node, NodePhase::kInProgress, Cause::kNone);
    ledger_.Hurry();
    slots_.Set(*node, Claim::kHolds, GroupOf(*node));
    const auto holding = holdings_.find(*node);
    holding != holdings_.end() ? Release(*node, holding->second) : courier_.Owe(*node, Order::kTask);
  }
}

void Run::Conclude() {
  const WallTime now = scope_.context.now.wall;
  const Tolerance& tolerance = scope_.policy.tolerance;
  if (ledger_.Count(NodePhase::kInProgress) > 0) return;
  if (ledger_.IsStopped()) return ledger_.Finish(JobPhase::kFailure, ledger_.Status().stop_reason, now);
  if (ledger_.Count(NodePhase::kPending) > 0 || !stages_.AreOver()) return;
  if (!tolerance.ExceededBy(ledger_.CountFailed(), ledger_.CountJudged()))
    return ledger_.Finish(JobPhase::kCompleted, "", now);
  ledger_.Finish(JobPhase::kFailure,
                 DescribeFailures(ledger_.CountFailed(), ledger_.CountJudged(), tolerance), now);
}

Wait Run::Waiting(std::string_view obstacle) const {
  if (!scope_.policy.problem.empty()) return {"waiting for a valid spec: " + scope_.policy.problem};
  if (!obstacle.empty()) return {std::string(obstacle)};
  if (ledger_.IsStopped()) return {ledger_.Status().stop_reason + "; waiting for the nodes in progress"};
  for (const std::optional<Wait>& wait : {gates_.Waiting(), stages_.Waiting(), absentees_.Waiting()}) {
    if (wait) return *wait;
  }
  return {"waiting for the nodes in progress"};
}

Instant Run::NextWake() const {
  Instant wake = courier_.NextWake();
  if (ledger_.IsFinished()) return wake;
  if (silent_since_.Earliest() != kNever)
    wake = std::min(wake, silent_since_.Earliest() + scope_.policy.Timeout());
  if (!scope_.policy.problem.empty()) return wake;
  return std::min({wake, absentees_.NextWake(), stages_.NextWake(), gates_.NextWake()});
}

}  // namespace edgejobs::rollout
