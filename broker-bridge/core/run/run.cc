#include "broker-bridge/core/run/run.h"

#include <algorithm>
#include <tuple>

#include "common/base/invariant.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::core {
namespace {

using Command = Dispatcher::Command;
using SlotState = Slots::State;
using protocol::Outcome;

constexpr size_t kReconcileRoundsMax = 1000;

ReasonCode ReasonCodeOf(const protocol::TaskResult& result) {
  if (result.outcome == Outcome::kSuccessful) return ReasonCode::kNone;
  if (result.outcome == Outcome::kCancelled) return ReasonCode::kCancelled;
  if (result.lacks_signature) return ReasonCode::kUnsigned;
  return result.progress.actions.empty() ? ReasonCode::kRefused : ReasonCode::kActionFailed;
}

bool ChangedNothing(const protocol::TaskResult& result) {
  return result.outcome == Outcome::kSuccessful && NextAction(result.run.job.kind, result.progress.actions);
}

// Within one attempt, a later result never has a smaller extent.
auto Extent(const protocol::Progress& progress) {
  return std::tuple(progress.actions.size(),
                    std::ranges::count(progress.images, true, &protocol::ImageRecord::ended),
                    BytesOf(progress), progress.images.size(),
                    TrafficOf(progress).registry_bytes + TrafficOf(progress).peer_bytes);
}

std::string Explain(BlockedReason blocked) {
  switch (blocked) {
    case BlockedReason::kBrokerDown: return "waiting for the bridge to reach the broker";
    case BlockedReason::kWritesFailing: return "waiting for the API server to accept a status write";
    case BlockedReason::kSecretUnread: return "waiting to read the Secret";
    case BlockedReason::kSourcesUnread: return "waiting to read the Secrets and ConfigMaps";
    case BlockedReason::kDigestsUnknown: return "waiting for the registry to resolve the digests";
    case BlockedReason::kPlanWaits: return "waiting for its plan";
  }
  return "";
}

}  // namespace

Run::Run(Context& context, Nodes& nodes, const Policy& policy, const protocol::JobRef& job, JobStatus status)
    : tracker_(std::move(status), context.settings.statuses.listed_nodes_max),
      view_{context, nodes, policy, tracker_, InfoOf(job.kind), job},
      dispatcher_(context, tracker_, job),
      stages_(view_),
      sites_(view_),
      gates_(view_, stages_, sites_),
      group_health_(view_),
      offline_nodes_(view_),
      slots_(tracker_.Size()),
      bytes_pulled_(tracker_.Size()) {
  if (view_.kind.exclusive && !tracker_.IsFinished()) nodes.locks.Join({job, tracker_, policy});
  nodes.busy.Join(job, tracker_);
}

Run::~Run() {
  view_.nodes.locks.Leave(tracker_);
  view_.nodes.busy.Leave(tracker_);
}

bool Run::HasTask(const std::string& name) const {
  const auto node = tracker_.Find(name);
  return node && tracker_.Node(*node).HasTask();
}

bool Run::LooksAfterTask(const std::string& name) const {
  const auto node = tracker_.Find(name);
  return node && (tracker_.Node(*node).HasTask() || dispatcher_.Pending(*node));
}

void Run::OnNodeChanged(const std::string& name, bool connection_changed) {
  const auto node = tracker_.Find(name);
  if (!node) return;
  if (connection_changed) sites_.OnConnectionChanged(*node);
  sites_.Update(*node);
  if (tracker_.Node(*node).HasEnded()) return;
  stages_.OnNodesChanged();
  Reconcile(*node);
  if (connection_changed && tracker_.Node(*node).HasTask()) dispatcher_.Enqueue(*node, Command::kTask);
}

void Run::OnEdit() {
  stages_.OnEdit();
  gates_.OnEdit();
  group_health_.ForgetAll();
}

void Run::OnStored(StatusTracker::Revision revision) {
  tracker_.MarkStored(revision);
  dispatcher_.OnStored();
  if (view_.kind.exclusive) view_.nodes.locks.OnStored();
  view_.nodes.busy.OnStored();
}

void Run::Resync() {
  silent_since_ = {};
  dispatcher_.OnInterrupted();
  offline_nodes_.RestartTimers();
  // A node that has ended is not reconciled, and may have come or gone as a peer.
  for (size_t node = 0; node < tracker_.Size(); ++node) sites_.Update(node);
  OnEdit();
  ResendTasks();
}

void Run::ResendTasks() {
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasTask()) dispatcher_.Enqueue(node, Command::kTask);
  }
}

void Run::AcknowledgeEdit(int64_t generation, int64_t retry, std::string unapplied_edit) {
  tracker_.Set(&JobStatus::observed_generation, generation);
  tracker_.Set(&JobStatus::retry, retry);
  SetUnappliedEdit(std::move(unapplied_edit));
}

void Run::SetDigests(const std::vector<std::string>& digests) {
  Work work = tracker_.Status().work;
  if (view_.kind.lists_images) {
    work.task.image_digests = digests;
  } else {
    work.task.digests = {{"value", digests.front()}};
  }
  tracker_.Set(&JobStatus::work, std::move(work));
  // After a restore the registry may give other digests, and no result for these may count then.
  tracker_.Set(&JobStatus::run_id, view_.context.random.Id());
}

void Run::SetSuperseded(Result<Superseded> superseded) {
  if (superseded) {
    tracker_.Set(&JobStatus::superseded, *std::move(superseded));
  } else {
    StopEarly(superseded.error().message);
    if (tracker_.IsFinished()) tracker_.Set(&JobStatus::reason, superseded.error().message);
  }
  tracker_.FlushNow();
  OnEdit();
}

void Run::AssumeCurrentKeys() {
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    const NodeStatus& status = tracker_.Node(node);
    if (status.phase != NodePhase::kSuccessful || !status.key.empty()) continue;
    if (const EdgeNode* enrolled = view_.nodes.cache.Find(status.name))
      tracker_.SetKey(node, KeyTag(*enrolled));
  }
}

std::optional<size_t> Run::EmptyStage() const {
  const bool asks = !tracker_.IsFinished() && tracker_.IsStored() && stages_.IsEmpty();
  return asks ? std::optional(tracker_.Status().stage.number) : std::nullopt;
}

void Run::LeaveEmptyStage(bool skip) {
  if (skip) return Apply(stages_.Skip());
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).HasEnded()) continue;
    const bool had_task = tracker_.Node(node).HasTask();
    Skip(node, ReasonCode::kDeferred, "skipped, because the nodes of an earlier stage must go first");
    if (had_task) dispatcher_.Enqueue(node, Command::kCancel);
  }
}

bool Run::CanMakeWay() const {
  const JobStatus& status = tracker_.Status();
  const bool only_waits = tracker_.CountCommitted() == 0 && tracker_.Count(NodePhase::kPending) > 0;
  if (!only_waits || !tracker_.IsStored() || status.pause || status.work.task.lockstep ||
      std::max<size_t>(status.stage.number, 1) <= view_.policy.stages.size())
    return false;
  // A confirmation is for one run.
  return !gates_.HasUnusedConfirmation();
}

bool Run::HasNodesToDispatch() const {
  const auto waits = [](const NodeStatus& node) { return !node.HasEnded() && !node.HasTask(); };
  return !tracker_.IsFinished() && !tracker_.IsStopped() &&
         std::ranges::any_of(tracker_.Status().nodes, waits);
}

// Brings one node in line with its enrollment and the gates.
void Run::Reconcile(size_t node) {
  const NodeStatus& status = tracker_.Node(node);
  if (status.HasEnded() || tracker_.IsFinished()) return;
  const bool had_task = status.HasTask();
  if (view_.nodes.cache.Find(status.name) == nullptr) {
    End(node, NodePhase::kFailure, ReasonCode::kRevoked);
  } else if (std::optional<Gates::Answer> skip = WhySkip(status)) {
    Skip(node, skip->reason_code, std::move(skip->reason));
  } else if (status.phase == NodePhase::kInProgress) {
    slots_.Set(node, SlotState::kHasSlot, view_.GroupOf(node));
  } else {
    Gates::Answer answer = AskGates(node);
    const SlotState waiting = status.hold ? SlotState::kAwaitsGoAhead : SlotState::kAwaitsTask;
    slots_.Set(node, answer.reason_code == ReasonCode::kQueued ? waiting : SlotState::kNone,
               view_.GroupOf(node));
    tracker_.SetNode(node, NodePhase::kPending, answer.reason_code, std::move(answer.reason));
  }
  view_.nodes.busy.Update(tracker_, node);
  FollowDownload(node);
  if (had_task && !status.HasTask()) dispatcher_.Enqueue(node, Command::kCancel);
}

void Run::FollowDownload(size_t node) {
  sites_.Update(node);
  const NodeStatus& status = tracker_.Node(node);
  if (dispatcher_.HasAskedForGrants() && status.phase != NodePhase::kPending)
    view_.nodes.stale_grants.insert(status.name);
}

std::optional<Gates::Answer> Run::WhySkip(const NodeStatus& node) const {
  const JobStatus& status = tracker_.Status();
  const Policy& policy = view_.policy;
  if (view_.kind.exclusive && node.attempt.empty() && !tracker_.IsStopped()) {
    if (const auto* newer =
            view_.nodes.locks.Superseder(view_.job.kind, status.work.task.target, status.order, node.name))
      return Gates::Answer{ReasonCode::kSuperseded,
                           "skipped, because the job " + newer->job.name + " supersedes this one"};
  }
  if (node.IsCommitted()) return std::nullopt;
  // One lost field is enough to skip the node. A later run gives it the others.
  if (policy.continuous && !FieldsLost(status.superseded, node.name, status.work.task).empty())
    return Gates::Answer{ReasonCode::kSuperseded};
  if (policy.plan && !tracker_.IsStopped() && view_.nodes.plans.HasLost(policy.plan->plan, node.name))
    return Gates::Answer{ReasonCode::kDeferred, "skipped, because the node is no longer the plan's"};
  return std::nullopt;
}

void Run::Skip(size_t node, ReasonCode reason_code, std::string reason) {
  End(node, NodePhase::kSkipped, reason_code, std::move(reason));
  tracker_.SetStage(node, 0);
  stages_.OnNodesChanged();
  // The job that takes the node waits for this write.
  if (reason_code == ReasonCode::kSuperseded) tracker_.FlushNow();
}

void Run::ReconcileAllIfNeeded() {
  slots_.SetGroupLimit(view_.policy.per_group.concurrency);
  sites_.Refresh();
  // Reconciling can itself change what the gates depend on, such as who is last in lockstep.
  size_t rounds = 0;
  for (bool filled = FillStage(); gates_.Refresh() || filled; filled = false) {
    Invariant(++rounds < kReconcileRoundsMax, "the gates come to rest");
    for (size_t node = 0; node < tracker_.Size(); ++node) Reconcile(node);
  }
}

Gates::Answer Run::AskGates(size_t node) {
  const auto reported = reported_holds_.find(node);
  Gates::Answer answer = gates_.Ask(tracker_.Node(node), reported == reported_holds_.end()
                                                             ? std::nullopt
                                                             : std::optional(reported->second.hold.needs));
  if (answer.reason_code == ReasonCode::kLocalConfirmation) {
    group_health_.Suspend(node);
  } else if (answer.reason_code != ReasonCode::kQueued) {
    group_health_.Forget(node);
  }
  return group_health_.Blocks(node) ? Gates::Answer{ReasonCode::kWaitingHealthy} : answer;
}

void Run::End(size_t node, NodePhase phase, ReasonCode reason_code, std::string reason) {
  slots_.Set(node, SlotState::kNone);
  silent_since_.Clear(node);
  reported_holds_.erase(node);
  group_health_.Forget(node);
  // An unknown node may still report, and then only the attempt that got the go-ahead counts.
  if (phase != NodePhase::kUnknown) tracker_.SetAttempt(node, "");
  tracker_.SetNode(node, phase, reason_code, std::move(reason));
  view_.nodes.busy.Update(tracker_, node);
  FollowDownload(node);
}

void Run::GiveGoAhead(size_t node, const ReportedHold& reported) {
  tracker_.SetAttempt(node, reported.attempt);
  dispatcher_.EnqueueGoAhead(node, reported.hold.nonce, gates_.IsConfirmed(tracker_.Node(node)));
}

void Run::Advance(std::optional<BlockedReason> blocked) {
  if (dispatcher_.SetTransfer(view_.policy.transfer)) ResendTasks();
  if (!tracker_.IsFinished()) ApplyRules(blocked.has_value());
  if (!tracker_.IsFinished()) {
    Wait wait = Waiting(blocked);
    if (wait.until) wait.until = std::chrono::ceil<std::chrono::seconds>(*wait.until);
    tracker_.Set(&JobStatus::reason, wait.until
                                         ? fmt::format("{}, until {}", wait.reason, FormatTime(*wait.until))
                                         : wait.reason);
    tracker_.Set(&JobStatus::waiting_until, wait.until);
  }
  if (blocked) return;
  for (const size_t node : dispatcher_.Advance()) {
    if (tracker_.Node(node).phase == NodePhase::kInProgress && !silent_since_.Has(node)) StartTimeout(node);
  }
}

void Run::ApplyRules(bool blocked) {
  if (view_.policy.cancelled && !tracker_.Status().cancelled) Cancel();
  if (!blocked) ExpireTimeouts();
  // An edit that made the policy invalid pauses the run until it is fixed.
  if (!view_.policy.problem.empty() && !tracker_.Status().cancelled) return ReconcileAllIfNeeded();
  EndPauseIfAsked();
  if (!blocked && view_.policy.per_group.min_healthy > 0) FollowGroupHealth();
  if (const std::optional<Halt> halt = HaltForFailures(view_)) Apply(*halt);
  // Giving up on nodes, or a stage's next step, can let more nodes start.
  do {
    ReconcileAllIfNeeded();
    for (const size_t node : sites_.Advance()) Reconcile(node);
    if (!blocked) Dispatch();
  } while ((!blocked && GiveUpOnOfflineNodes()) || AdvanceStage(blocked));
  FinishIfDone();
}

// A node in progress keeps its slot until it says how it has ended, since its change may have begun.
void Run::Cancel() {
  tracker_.Set(&JobStatus::cancelled, true);
  tracker_.Set(&JobStatus::pause, std::nullopt);
  StopEarly("Cancelled");
  tracker_.FlushNow();
  dispatcher_.CancelTasks();
  for (size_t node = 0; node < tracker_.Size(); ++node) {
    if (tracker_.Node(node).phase == NodePhase::kInProgress)
      dispatcher_.EnqueueAfterLatest(node, Command::kTask);
  }
}

void Run::FollowGroupHealth() {
  // A pause or a window that has just come ends a node's wait for its group.
  ReconcileAllIfNeeded();
  const auto [cleared, expired] = group_health_.Advance();
  for (const size_t node : cleared) Reconcile(node);
  for (const size_t node : expired) {
    End(node, NodePhase::kFailure, ReasonCode::kTooFewHealthy,
        "not changed, because " + group_health_.Describe(node));
    dispatcher_.Enqueue(node, Command::kCancel);
  }
}

bool Run::IsDownloadSuspended(const NodeStatus& node) const {
  return view_.policy.transfer.is_set && !tracker_.IsStopped() && view_.IsAtDownload(node) &&
         gates_.WhySuspended(node);
}

void Run::ExpireTimeouts() {
  const Policy& policy = view_.policy;
  while (const auto node = silent_since_.TakeDue(view_.context.heard_until - policy.Timeout())) {
    // A node that is off cannot tell the bridge that it waits.
    if (IsDownloadSuspended(tracker_.Node(*node))) {
      DelayTimeout(*node, view_.context.now.instant);
      continue;
    }
    const std::string& wait = tracker_.Node(*node).reason;
    End(*node, NodePhase::kUnknown, ReasonCode::kTimedOut,
        fmt::format("the node timed out: it {} for {} s{}",
                    policy.timeout ? "finished no action" : "made no progress",
                    WholeSeconds(policy.Timeout()), wait.empty() ? "" : ", " + wait));
    dispatcher_.Enqueue(*node, Command::kCancel);
  }
}

// Ends a pause that the bridge began, once the spec asks for that.
void Run::EndPauseIfAsked() {
  const JobStatus& status = tracker_.Status();
  if (!status.pause || view_.policy.resume <= status.pause->resume) return;
  // The stage may have gained nodes during the pause, by an edit or a label, and those must not skip it.
  if (status.pause->ends_stage && !stages_.HasUnfinishedNodes())
    tracker_.Set(&JobStatus::stage, {status.stage.number + 1});
  tracker_.Set(&JobStatus::pause, std::nullopt);
  tracker_.Set(&JobStatus::forgiven_failures, tracker_.CountFailedAfterDispatch());
}

void Run::Apply(const Halt& halt) {
  if (const auto* stop = std::get_if<Stop>(&halt)) return StopEarly(stop->reason);
  tracker_.Set(&JobStatus::pause, std::get<Pause>(halt));
}

// True if the stage's nodes were picked again, so that the gates may answer differently.
bool Run::FillStage() {
  if (!view_.policy.stages.empty() && tracker_.Status().stage.number == 0)
    tracker_.Set(&JobStatus::stage, {1});
  const auto changes = stages_.Fill();
  if (!changes) return false;
  for (const auto& [node, stage] : *changes) tracker_.SetStage(node, stage);
  return true;
}

bool Run::MayTakeSlot(size_t node) {
  // Another job may have come to the node or to its group since it was queued, or a fetcher to its site.
  if ((view_.kind.exclusive || view_.policy.per_group.across_jobs || sites_.Has(node)) &&
      AskGates(node).reason_code != ReasonCode::kQueued)
    return false;
  return !reported_holds_.contains(node) || group_health_.Admits(node);
}

void Run::Dispatch() {
  for (size_t asking = group_health_.CountAsking();
       tracker_.Count(NodePhase::kInProgress) + asking < view_.policy.concurrency;) {
    const std::optional<size_t> node = slots_.Next();
    if (!node) return;
    if (!MayTakeSlot(*node)) {
      Reconcile(*node);
      if (group_health_.Blocks(*node)) ++asking;
      continue;
    }
    group_health_.Forget(*node);
    tracker_.SetNode(*node, NodePhase::kInProgress, ReasonCode::kNone);
    // Whatever the outcome, it says nothing of a device that replaces this one.
    if (view_.policy.plan) tracker_.SetKey(*node, KeyTag(*view_.nodes.cache.Find(tracker_.Node(*node).name)));
    tracker_.FlushNow();
    slots_.Set(*node, SlotState::kHasSlot, view_.GroupOf(*node));
    const auto reported = reported_holds_.find(*node);
    reported != reported_holds_.end() ? GiveGoAhead(*node, reported->second)
                                      : dispatcher_.Enqueue(*node, Command::kTask);
    view_.nodes.busy.Update(tracker_, *node);
    sites_.OnDispatched(*node);
  }
}

// True if there were any.
bool Run::GiveUpOnOfflineNodes() {
  const std::vector<size_t> given_up = offline_nodes_.Advance();
  for (const size_t node : given_up) {
    const bool had_task = tracker_.Node(node).HasTask();
    view_.policy.plan && !tracker_.Node(node).IsCommitted()
        ? Skip(node, ReasonCode::kDeferred)
        : End(node, NodePhase::kUnknown, ReasonCode::kStayedOffline);
    if (had_task) dispatcher_.Enqueue(node, Command::kCancel);
  }
  return !given_up.empty();
}

// True if the stage took a step.
bool Run::AdvanceStage(bool blocked) {
  const std::optional<Stages::Step> step = stages_.Advance(blocked);
  if (step) Apply(*step);
  return step.has_value();
}

void Run::Apply(const Stages::Step& step) {
  for (const auto& [node, reason] : step.unhealthy) {
    tracker_.SetNode(node, NodePhase::kSuccessful, ReasonCode::kUnhealthy,
                     fmt::format("{}: {}", Explain(ReasonCode::kUnhealthy), reason));
  }
  if (step.progress) tracker_.Set(&JobStatus::stage, *step.progress);
  if (step.halt) Apply(*step.halt);
}

void Run::FinishIfDone() {
  const WallTime now = view_.context.now.wall;
  const Tolerance& tolerance = view_.policy.tolerance;
  if (tracker_.Count(NodePhase::kInProgress) > 0) return;
  if (tracker_.IsStopped()) return tracker_.Finish(JobPhase::kFailure, tracker_.Status().stop_reason, now);
  if (tracker_.Count(NodePhase::kPending) > 0 || !stages_.AreOver()) return;
  // The pause also holds back the plan's late nodes.
  if (view_.policy.plan && tracker_.Status().pause) return;
  if (!tolerance.ExceededBy(tracker_.CountFailed(), tracker_.CountJudged()))
    return tracker_.Finish(JobPhase::kCompleted, "", now);
  tracker_.Finish(JobPhase::kFailure,
                  DescribeFailures(tracker_.CountFailed(), tracker_.CountJudged(), tolerance), now);
}

Wait Run::Waiting(std::optional<BlockedReason> blocked) {
  if (!view_.policy.problem.empty()) return {"waiting for a valid spec: " + view_.policy.problem};
  if (blocked) return {Explain(*blocked)};
  if (tracker_.IsStopped()) return {tracker_.Status().stop_reason + "; waiting for the nodes in progress"};
  for (const std::optional<Wait>& wait : {gates_.Waiting(), stages_.Waiting(), offline_nodes_.Waiting()}) {
    if (wait) return *wait;
  }
  return {};
}

Instant Run::NextWake() const {
  Instant wake = dispatcher_.NextWake();
  if (tracker_.IsFinished()) return wake;
  if (silent_since_.Earliest() != kNever)
    wake = std::min(wake, silent_since_.Earliest() + view_.policy.Timeout());
  if (!view_.policy.problem.empty()) return wake;
  return std::min({wake, offline_nodes_.NextWake(), stages_.NextWake(), gates_.NextWake(),
                   group_health_.NextWake(), sites_.NextWake()});
}

bool Run::OnResult(const std::string& name, const protocol::TaskResult& result) {
  const auto node = tracker_.Find(name);
  if (!node) {
    // A run's nodes are fixed, so no later status can want this one.
    view_.context.outbox.Dismiss(name, result.run, result.IsFinal());
    return false;
  }
  const NodeStatus& status = tracker_.Node(*node);
  if (!result.attempt.starts_with(status.attempt)) {
    const bool is_new = status.HasTask();
    if (is_new) End(*node, NodePhase::kUnknown, ReasonCode::kJournalLost);
    dispatcher_.Enqueue(*node, result.IsFinal() ? Command::kClose : Command::kCancel);
    return is_new;
  }
  // A cancel that overtakes its task ends a run whose requirements the node never saw.
  if (const auto unmet = UnmetBy(status, result); !unmet.empty() && result.outcome != Outcome::kCancelled) {
    const bool is_new = !status.HasEnded() && (status.HasTask() || result.IsFinal());
    if (is_new) End(*node, NodePhase::kFailure, ReasonCode::kAgentTooOld, protocol::ExplainUnmet(unmet));
    if (is_new || result.IsFinal()) {
      dispatcher_.Enqueue(*node, result.IsFinal() ? Command::kClose : Command::kCancel);
      return is_new;
    }
  }
  if (result.IsFinal()) {
    const bool is_new = TakeFinal(*node, result);
    dispatcher_.Enqueue(*node, Command::kClose);
    return is_new;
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
  // After a final result this is only a late copy, and the pending close must not be lost to it.
  if ((status.HasEnded() || status.reason_code == ReasonCode::kStopped) && !dispatcher_.Pending(*node)) {
    dispatcher_.Enqueue(*node, Command::kCancel);
  }
  return false;
}

// A limit or a window can come by an edit, after a node has had its task. So a missing echo of that
// requirement does not show an old agent by itself.
std::vector<std::string> Run::UnmetBy(const NodeStatus& node, const protocol::TaskResult& result) const {
  std::vector<std::string> required = tracker_.Status().work.task.requirements;
  const PresenceTracker& presences = view_.nodes.presence_tracker;
  if (view_.policy.transfer.IsBinding() && result.outcome != Outcome::kSuccessful &&
      (view_.kind.lists_images || view_.IsAtDownload(node)) &&
      (result.IsFinal() || presences.IsOnline(node.name)) &&
      !presences.Can(node.name, protocol::kTransferCapability))
    required.emplace_back(protocol::kTransferCapability);
  return protocol::Unmet(std::move(required), result.requirements_met);
}

bool Run::TakeFinal(size_t node, const protocol::TaskResult& result) {
  const NodeStatus& status = tracker_.Node(node);
  const NodePhase phase =
      result.outcome == Outcome::kSuccessful ? NodePhase::kSuccessful : NodePhase::kFailure;
  const ReasonCode reason_code = ReasonCodeOf(result);
  if (status.phase == NodePhase::kSuccessful || status.phase == NodePhase::kFailure) return false;
  // We asked for this cancellation, and the status says why.
  if (reason_code == ReasonCode::kCancelled &&
      (status.HasEnded() || status.reason_code == ReasonCode::kStopped))
    return false;
  End(node, phase, reason_code, phase == NodePhase::kFailure ? result.reason : "");
  if (phase == NodePhase::kSuccessful || view_.policy.plan)
    tracker_.SetKey(node, KeyTag(*view_.nodes.cache.Find(status.name)));
  // A node with nothing to do passes no canary, so another takes its place.
  if (view_.policy.plan && status.stage != 0 && ChangedNothing(result) &&
      !tracker_.Status().stage.soak_start) {
    tracker_.SetStage(node, 0);
    stages_.OnNodesChanged();
  }
  tracker_.SetProgress(node, result.progress);
  tracker_.Set(&JobStatus::ended_nodes_bytes, tracker_.Status().ended_nodes_bytes + BytesOf(result.progress));
  protocol::Traffic traffic = tracker_.Status().ended_nodes_traffic;
  (traffic += TrafficOf(result.progress)).note.clear();
  tracker_.Set(&JobStatus::ended_nodes_traffic, std::move(traffic));
  if (const auto& keys = result.progress.new_keys)
    tracker_.Set(&JobStatus::new_keys, protocol::MergeNewKeys(tracker_.Status().new_keys, *keys));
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
  ReportedHold& reported = reported_holds_[node];
  // Holds are in order only within one attempt. Until a go-ahead, the journal may have been lost unnoticed.
  const bool same_attempt = reported.attempt == result.attempt || !status.attempt.empty();
  if (same_attempt && status.hold && hold.point < *status.hold) {
    if (reported.attempt.empty()) reported_holds_.erase(node);
    return false;
  }
  // A confirmation on the device lasts until it lapses, and that is a later hold.
  const bool confirmed_locally = reported.attempt == result.attempt && reported.hold.point == hold.point &&
                                 reported.hold.needs == protocol::Consent::kNone;
  reported = {hold, result.attempt};
  if (confirmed_locally) reported.hold.needs = protocol::Consent::kNone;

  if (status.phase == NodePhase::kInProgress && !status.attempt.empty() && status.hold == hold.point) {
    if (dispatcher_.Pending(node) == Command::kGoAhead || !gates_.HasConsent(status, reported.hold.needs))
      return false;
    // A go-ahead that was lost in an outage must not change the node hours later. The timeout ends its wait.
    if (!gates_.IsInsideWindow(status)) return false;
    tracker_.Touch();
    GiveGoAhead(node, reported);
    return true;
  }
  // It gives up its slot, and if it may go on it is first in line for the next.
  tracker_.SetHold(node, hold.point);
  if (status.stage == 0) stages_.OnNodesChanged();
  if (status.phase == NodePhase::kInProgress)
    tracker_.SetNode(node, NodePhase::kPending, ReasonCode::kQueued);
  silent_since_.Clear(node);
  dispatcher_.Forget(node);
  dispatcher_.OnHeardFrom(node);
  Reconcile(node);
  return true;
}

bool Run::OnHealthReport(const std::string& name, const protocol::HealthReport& report) {
  const auto node = tracker_.Find(name);
  return (node && stages_.OnHealthReport(*node, report)) || group_health_.OnReport(name, report);
}

void Run::OnBytesPulled(const std::string& name, int64_t bytes) {
  const auto node = tracker_.Find(name);
  if (!node || bytes <= bytes_pulled_[*node]) return;
  bytes_pulled_[*node] = bytes;
  if (!view_.policy.timeout) RestartTimeout(*node);
}

std::optional<Run::DownloadTerms> Run::TermsFor(const std::string& name,
                                                const protocol::DownloadRequest& request, Instant heard_at) {
  const auto node = tracker_.Find(name);
  if (!node || !tracker_.Node(*node).HasTask() || view_.nodes.cache.Find(name) == nullptr)
    return std::nullopt;
  const Instant until = heard_at + protocol::kGrantLifetime;
  if (std::optional<std::string> suspension = gates_.WhySuspended(tracker_.Node(*node))) {
    sites_.Renew(*node, until + protocol::kSuspendedRenewal);
    OnDownloadWaits(name, until + protocol::kSuspendedRenewal);
    return DownloadTerms{{.run = request.run, .wait = *std::move(suspension)}};
  }
  const api::Transfer& transfer = view_.policy.transfer;
  DownloadTerms terms{.grant = {.run = request.run,
                                .is_open = true,
                                .deltas = transfer.deltas,
                                .delta_repository = transfer.delta_repository,
                                .is_for_site = sites_.Has(*node)},
                      .limit = transfer.bandwidth_limit,
                      .site_label = transfer.site_label};
  if (request.is_active) sites_.Renew(*node, until);
  if (request.blobs.empty()) return terms;
  // A node that has lost its journal at a hold must get there again, while its site takes it for a peer.
  const bool has_slot = tracker_.Node(*node).phase == NodePhase::kInProgress;
  terms.source = has_slot ? sites_.SourceFor(*node, request, until) : Sites::Source{.is_registry = true};
  return terms;
}

void Run::OnDownloadWaits(const std::string& name, Instant until) {
  const size_t node = *tracker_.Find(name);
  if (tracker_.Node(node).phase == NodePhase::kInProgress) DelayTimeout(node, until);
}

void Run::DelayTimeout(size_t node, Instant from) {
  silent_since_.Set(node, silent_since_.Has(node) ? std::max(from, silent_since_.Of(node)) : from);
}

// The node is not silent while a thin line carries its task, or a result that lists the same images.
void Run::StartTimeout(size_t node) {
  DelayTimeout(node, view_.context.now.instant + dispatcher_.TransferTime());
}

void Run::RestartTimeout(size_t node) {
  if (silent_since_.Has(node)) StartTimeout(node);
}

}  // namespace edgejobs::core
