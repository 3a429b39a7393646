#include "broker-bridge/core/jobs/job.h"

#include <algorithm>

#include "broker-bridge/core/jobs/node_sets.h"
#include "common/base/invariant.h"

namespace edgejobs::core {
namespace {

constexpr Duration kLingerTime = 5s;
// A larger job leaves at once, or its memory would come on top of the next job's.
constexpr size_t kLingerNodesMax = 1000;
// So that late nodes which return together share one run.
constexpr Duration kLateNodesCheckGap = 2s;
// A check goes through all of the job's nodes, and in a large fleet some node has always changed.
constexpr int64_t kNodesPerCheckGapMillisecond = 5;
constexpr Duration kMakeWayWaitPerNode = 1min;
constexpr Duration kMakeWayWaitMax = 1h;

}  // namespace

Job::Job(Context& context, Nodes& nodes, JobSnapshot snapshot)
    : context_(context),
      nodes_(nodes),
      ref_(snapshot.ref),
      created_(snapshot.created),
      generation_(snapshot.generation),
      spec_(snapshot.spec),
      sync_(context, snapshot),
      prerequisites_(context, ref_),
      events_(context, ref_) {
  LoadStored(snapshot);
}

void Job::LoadStored(JobSnapshot& snapshot) {
  Invariant(!snapshot.packed, "a status is unpacked before it is loaded");
  StoredStatus stored = TakeStatus(snapshot, context_.now.wall);
  if (stored.status) AssignNodeSets(*stored.status, *stored.status);
  Load(std::move(stored.status));
  newer_jobs_seen_ = 0;
  superseded_in_ = 0;
  if (run_) stored.halted ? run_->MarkNew() : events_.Assume(Tracker());
}

void Job::AssignNodeSets(JobStatus& status, const JobStatus& earlier) {
  const StatusLimits& limits = context_.settings.statuses;
  std::vector<api::NodeSetRef> sets;
  if (status.nodes.size() > limits.grouped_nodes_max ||
      SmallestStatusBytes(ref_.kind, status, /*packed=*/false) > sync_.StatusBytesMax())
    sets = PlanNodeSets(ref_, status.nodes, earlier, limits.nodes_per_set, context_.random);
  sync_.OnNodeSetsPlanned(sets, earlier.node_sets);
  status.node_sets = std::move(sets);
}

void Job::Load(std::optional<JobStatus> status) {
  if (run_) run_->HandOver();
  run_ = status ? std::make_unique<Run>(context_, nodes_, spec_.policy, ref_, *std::move(status)) : nullptr;
  loaded_at_ = context_.now.instant;
  must_resync_ = true;
  node_changes_seen_.reset();
}

void Job::TakeSpec(const JobSnapshot& snapshot) {
  if (snapshot.generation <= generation_) return;
  generation_ = snapshot.generation;
  spec_ = snapshot.spec;
  node_changes_seen_.reset();
  if (run_) run_->OnEdit();
}

void Job::OnSeen(const JobSnapshot& snapshot) {
  TakeSpec(snapshot);
  sync_.OnSeen(snapshot);
}

void Job::OnRead(JobSnapshot snapshot) {
  TakeSpec(snapshot);
  const StatusSync::ReadOutcome outcome = sync_.OnRead(snapshot);
  if (outcome.foreign) LoadStored(snapshot);
  if (outcome.stored) OnStored(*outcome.stored);
}

size_t Job::Write() {
  events_.OnWriting(Tracker());
  run_->Stamp(sync_.NextWriteId(), api::IdentityOf(ref_));
  return sync_.Write(Tracker());
}

// Somebody has deleted it by mistake. The next leader could not go on without it.
void Job::OnNodeSetDeleted(const std::string& name) {
  if (!run_ || std::ranges::count(Status().node_sets, name, &api::NodeSetRef::name) == 0) return;
  sync_.OnNodeSetDeleted(name);
  run_->Rewrite();
}

void Job::OnWritten(const Result<Written>& written) {
  if (const auto revision = sync_.OnWritten(written)) OnStored(*revision);
}

void Job::OnStored(StatusTracker::Revision revision) {
  run_->OnStored(revision);
  events_.OnStored();
  if (Tracker().Size() <= kLingerNodesMax) Linger();
}

void Job::OnCredentials(const Result<>& credentials) {
  if (run_ && prerequisites_.OnCredentials(credentials)) run_->ResendTasks();
}

void Job::OnDigests(int64_t run_number, const Result<std::vector<std::string>>& digests) {
  if (!run_ || !prerequisites_.OnDigests(Tracker(), spec_.policy, run_number, digests)) return;
  digests ? run_->SetDigests(*digests)
          : run_->StopEarly("cannot resolve a digest: " + digests.error().message);
}

void Job::Linger() { linger_until_ = context_.now.instant + kLingerTime; }

void Job::Leave(bool deleted) {
  prerequisites_.Leave();
  if (!deleted || !run_) return;
  run_->Dismiss();
  if (Tracker().IsFinished()) return;
  // The watch does not tell a job that lost its label from one that was deleted.
  const std::string doubt = context_.selector.Has(ref_) ? "" : "no longer matches --job-selector, or was ";
  context_.Record({ref_, "Deleted", false, doubt + "deleted; its tasks are cancelled"},
                  context_.selector.Has(ref_));
}

void Job::Prepare() {
  sync_.Advance();
  if (run_ && HasPendingEdit()) return ActOnEdit();
  // A run replaces the tracker, so no write of the old one may be open.
  if (!sync_.IsIdle()) return;
  if (run_) {
    if (MayHaveLateNodes() && context_.now.instant >= check_at_) RunOnLateNodes();
  } else if (!IsPlanned()) {
    StartOrRefuse(RunTrigger::kNewContent);
  } else if (spec_.policy.cancelled) {
    Refuse(Invalid("Cancelled").value());
  }
}

void Job::StartOrRefuse(RunTrigger trigger, std::vector<NodeStatus> planned) {
  auto status = NextStatus(trigger, std::move(planned));
  if (status) return StartRun(*std::move(status), trigger);
  if (!run_ || Status().run == 0) return Refuse(status.error());
  run_->AcknowledgeEdit(generation_, spec_.policy.retry, "no new run can start: " + status.error().message);
}

std::optional<RunTrigger> Job::AwaitsPlannedNodes() const {
  if (!IsPlanned() || spec_.policy.cancelled || !sync_.IsIdle()) return std::nullopt;
  if (!run_) return RunTrigger::kNewContent;
  if (HasPendingEdit())
    return Tracker().Count(NodePhase::kInProgress) == 0 ? RunTriggerOf(ref_.kind, spec_, Status())
                                                        : std::nullopt;
  if (Tracker().IsStopped() || Status().restored || Status().run == 0 || context_.now.instant < LateRunAt())
    return std::nullopt;
  return run_->IsOver() || run_->CanMakeWay() ? std::optional(RunTrigger::kLateNodes) : std::nullopt;
}

// A node can wait for days, for a confirmation or a window, and must not keep late nodes out. But a new run
// gives it its task again, so the more nodes wait, the rarer that is.
Instant Job::LateRunAt() const {
  const auto waiting =
      static_cast<int64_t>(Tracker().IsFinished() ? 0 : Tracker().Count(NodePhase::kPending));
  return std::max(check_at_, loaded_at_ + std::min(kMakeWayWaitPerNode * waiting, kMakeWayWaitMax));
}

void Job::RunOn(std::vector<NodeStatus> planned) {
  const std::optional<RunTrigger> trigger = AwaitsPlannedNodes();
  Invariant(trigger.has_value(), "a plan gives nodes only to a job that awaits them");
  StartOrRefuse(*trigger, std::move(planned));
  WaitBeforeLateNodes();
}

void Job::WaitBeforeLateNodes() {
  check_at_ = context_.now.instant + kLateNodesCheckGap +
              Duration(std::ssize(Status().nodes) / kNodesPerCheckGapMillisecond);
}

void Job::RunOnLateNodes() {
  node_changes_seen_ = nodes_.changes;
  saw_superseder_at_ = nodes_.locks.HasSuperseder() ? std::optional(nodes_.locks.Changes()) : std::nullopt;
  WaitBeforeLateNodes();
  run_->AssumeCurrentKeys();
  auto status = NextStatus(RunTrigger::kLateNodes);
  if (status) return StartRun(*std::move(status), RunTrigger::kLateNodes);
  if (status.error().kind != ErrorKind::kNotFound)
    run_->SetUnappliedEdit("cannot start a run for new nodes: " + status.error().message);
}

// The status shows the new generation only once the edit has had its effect, which `kubectl wait` relies on.
void Job::ActOnEdit() {
  const Policy& policy = spec_.policy;
  const std::optional<RunTrigger> trigger = RunTriggerOf(ref_.kind, spec_, Status());
  const bool must_wait = trigger && (Tracker().Count(NodePhase::kInProgress) > 0 || !sync_.IsIdle());
  run_->SetDraining(must_wait);
  if (must_wait) return;
  if (!trigger) {
    // After the number is lowered, as a sync from Git may do, raising it again counts.
    // A plan's job has a lower one only from a request that landed late.
    const bool follows = policy.problem.empty() && !policy.plan;
    const int64_t retry = follows ? std::min(Status().retry, policy.retry) : Status().retry;
    return run_->AcknowledgeEdit(generation_, retry, UnappliedEdit(spec_, Status()));
  }
  if (!IsPlanned()) StartOrRefuse(*trigger);
}

Result<JobStatus> Job::NextStatus(RunTrigger trigger, std::vector<NodeStatus> planned) const {
  const JobStatus none;
  return NextRun({ref_.kind, spec_, nodes_, context_.settings.v1alpha1, sync_.StatusBytesMax(),
                  context_.now.wall, std::move(planned)},
                 trigger, run_ ? Status() : none);
}

void Job::StartRun(JobStatus status, RunTrigger trigger) {
  // The first run of a spec that was never edited has the same task however often etcd goes back. Without an
  // id, a node that has done it does not do it again.
  const bool is_fixed =
      status.run == 1 && generation_ == 1 && trigger != RunTrigger::kLateNodes && !spec_.policy.plan;
  if (!is_fixed) status.run_id = context_.random.Id();
  Begin(std::move(status));
}

void Job::Begin(JobStatus status) {
  const bool superseded_is_unstored = run_ && Tracker().Stored() < superseded_in_;
  status.observed_generation = generation_;
  if (run_) status.superseded = Status().superseded;
  // A stopped run may have had no room for all that it saw.
  if (run_ && Tracker().IsStopped()) newer_jobs_seen_ = 0;
  if (InfoOf(ref_.kind).supersedes_older_jobs)
    status.order = Order() > 0 ? Order() : nodes_.newer_jobs.NextOrder(created_);
  const JobStatus none;
  AssignNodeSets(status, run_ ? Status() : none);
  Load(std::move(status));
  run_->MarkNew();
  superseded_in_ = superseded_is_unstored ? Tracker().Latest() : 0;
}

// A run's own task may leave out fields.
const protocol::TaskSpec& Job::WholeTask() const {
  return spec_.run_spec ? spec_.run_spec->work.task : Status().work.task;
}

void Job::TellOlderJobs() {
  if (run_ && InfoOf(ref_.kind).supersedes_older_jobs) nodes_.newer_jobs.Note(ref_, WholeTask(), Tracker());
}

void Job::YieldToNewerJobs() {
  const NewerJobs& newer_jobs = nodes_.newer_jobs;
  if (!CanBeSuperseded() || Order() == 0 || newer_jobs_seen_ == newer_jobs.Changes()) return;
  Superseded superseded = newer_jobs.Extend(ref_.kind, WholeTask(), Status(),
                                            std::exchange(newer_jobs_seen_, newer_jobs.Changes()));
  if (superseded == Status().superseded) return;
  const size_t bytes = SmallestStatusBytes(ref_.kind, Status(), !Status().node_sets.empty());
  if (bytes - SupersededBytes(Status().superseded) + SupersededBytes(superseded) <= sync_.StatusBytesMax()) {
    run_->SetSuperseded(std::move(superseded));
  } else {
    run_->SetSuperseded(Invalid(
        "stopped, because newer jobs have superseded more nodes than its status can list; delete it"));
  }
  superseded_in_ = Tracker().Latest();
}

void Job::Refuse(const Error& error) {
  Begin({.phase = JobPhase::kFailure,
         .reason = error.message,
         .start_time = context_.now.wall,
         .completion_time = context_.now.wall,
         .nodes = run_ ? Status().nodes : std::vector<NodeStatus>(),
         .retry = spec_.policy.retry,
         .cancelled = spec_.policy.cancelled});
}

bool Job::AwaitsLateNodes() const {
  return spec_.policy.RunsAgain() && !spec_.policy.plan && spec_.run_spec && spec_.policy.problem.empty() &&
         run_ && Tracker().IsFinished() && !Tracker().IsStopped() && !Status().restored &&
         (Status().run == 0 || spec_.run_spec->work.content_hash == Status().work.content_hash);
}

bool Job::MayHaveLateNodes() const {
  // A job that supersedes this one keeps late nodes from it only until it has ended on them.
  const bool may_be_freed = saw_superseder_at_ && saw_superseder_at_ != nodes_.locks.Changes();
  return AwaitsLateNodes() && run_->IsOver() && (node_changes_seen_ != nodes_.changes || may_be_freed);
}

void Job::Advance() {
  if (!run_) return;
  const Result<> objects = prerequisites_.WatchObjects(Tracker());
  if (!objects && run_->HasNodesToDispatch()) run_->StopEarly(objects.error().message);
  prerequisites_.RequestDigests(Tracker(), spec_);
  // Whatever blocked the run, its timers start again in full.
  const std::optional<BlockedReason> blocked = Blocked();
  if (blocked.has_value() != std::exchange(was_blocked_, blocked.has_value())) must_resync_ = true;
  if (std::exchange(must_resync_, false)) run_->Resync();
  run_->Advance(blocked);
}

std::optional<BlockedReason> Job::Blocked() const {
  if (!context_.broker_up) return BlockedReason::kBrokerDown;
  if (sync_.IsFailing()) return BlockedReason::kWritesFailing;
  const Policy& policy = spec_.policy;
  if (policy.plan && !policy.cancelled && !Tracker().IsFinished() &&
      !nodes_.plans.LetsRun(ref_, *policy.plan))
    return BlockedReason::kPlanWaits;
  return prerequisites_.Missing(Tracker());
}

bool Job::IsSettled() const {
  return run_ && run_->IsOver() && !HasPendingEdit() && sync_.IsIdle() && sync_.IsSeenByWatch() &&
         !sync_.NeedsAnnotating() && !AwaitsLateNodes() && !CanBeSuperseded() &&
         !(IsPlanned() && spec_.policy.RunsAgain());
}

Instant Job::NextWake() const {
  if (IsSettled()) return linger_until_;
  if (!run_) return sync_.NextWake();
  const Instant wake =
      std::min({sync_.NextWake(), prerequisites_.NextWake(), Blocked() ? kNever : run_->NextWake()});
  if (!sync_.IsIdle()) return wake;
  if (IsPlanned()) return LateRunAt() > context_.now.instant ? std::min(wake, LateRunAt()) : wake;
  // The last node that a new run waited for may have timed out just now.
  if (HasPendingEdit() && Tracker().Count(NodePhase::kInProgress) == 0) return context_.now.instant;
  return MayHaveLateNodes() ? std::min(wake, check_at_) : wake;
}

}  // namespace edgejobs::core
