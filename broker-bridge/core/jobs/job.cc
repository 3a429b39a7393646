#include "broker-bridge/core/jobs/job.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

constexpr Duration kLingerTime = 5s;
// A larger job leaves at once, or its memory would come on top of the next job's.
constexpr size_t kLingerNodesMax = 1000;
// Nodes that return together then share one run.
constexpr Duration kNewcomerLookGap = 2s;
constexpr const char* kTooManySuperseded =
    "stopped, because newer jobs have superseded more nodes than its status can list; delete it";

}  // namespace

Job::Job(Context& context, Devices& devices, JobSnapshot snapshot)
    : context_(context),
      devices_(devices),
      ref_(snapshot.ref),
      created_(snapshot.created),
      generation_(snapshot.generation),
      spec_(snapshot.spec),
      sync_(context, snapshot),
      prerequisites_(context, ref_),
      events_(context, ref_) {
  Resume(TakeStatus(snapshot, context.now.wall));
}

void Job::Resume(Resumption resumption) {
  Load(std::move(resumption.status));
  newer_jobs_seen_ = 0;
  superseded_in_ = 0;
  if (run_) resumption.halted ? run_->Tracker().MarkNew() : events_.Assume(run_->Tracker());
}

void Job::Load(std::optional<JobStatus> status) {
  run_ = status ? std::make_unique<Run>(context_, devices_, spec_.policy, ref_, *std::move(status)) : nullptr;
  must_resume_ = true;
  devices_seen_.reset();
}

void Job::TakeSpec(const JobSnapshot& snapshot) {
  if (snapshot.generation <= generation_) return;
  generation_ = snapshot.generation;
  spec_ = snapshot.spec;
  devices_seen_.reset();
  if (run_) run_->OnEdit();
}

void Job::OnSeen(const JobSnapshot& snapshot) {
  TakeSpec(snapshot);
  sync_.OnSeen(snapshot);
}

void Job::OnRead(JobSnapshot snapshot) {
  TakeSpec(snapshot);
  const StatusSync::Finding finding = sync_.OnRead(snapshot);
  if (finding.foreign) Resume(TakeStatus(snapshot, context_.now.wall));
  if (finding.stored) OnStored(*finding.stored);
}

void Job::Write() {
  if (sync_.NeedsAnnotating()) return sync_.Annotate();
  events_.OnWriting(run_->Tracker());
  sync_.Write(run_->Tracker());
}

void Job::OnWritten(const Result<Written>& written) {
  if (const auto revision = sync_.OnWritten(written)) OnStored(*revision);
}

void Job::OnStored(StatusTracker::Revision revision) {
  run_->OnStored(revision);
  events_.OnStored();
  if (run_->Tracker().Size() <= kLingerNodesMax) Linger();
}

void Job::OnCredentials(const Result<>& credentials) {
  if (run_) prerequisites_.OnCredentials(*run_, credentials);
}

void Job::OnDigests(int64_t run_number, const Result<std::vector<std::string>>& digests) {
  if (run_) prerequisites_.OnDigests(*run_, spec_.policy, run_number, digests);
}

void Job::Linger() { linger_until_ = context_.now.instant + kLingerTime; }

void Job::Leave(bool deleted) {
  prerequisites_.Leave();
  if (!deleted || !run_) return;
  run_->Dismiss();
  if (!run_->Tracker().IsFinished())
    context_.Emit(RecordEvent{ref_, "Deleted", false, "deleted; its tasks are cancelled"});
}

void Job::Prepare() {
  sync_.Advance();
  if (run_ && run_->Tracker().Status().observed_generation < generation_) return ActOnEdit();
  // A run replaces the tracker, so no write of the old one may be open.
  if (!sync_.IsIdle()) return;
  if (!run_) {
    auto status = PlanRun(RunTrigger::kNewContent);
    status ? StartRun(*std::move(status), RunTrigger::kNewContent) : Refuse(status.error());
  } else if (AwaitsNewcomers() && run_->IsOver() && devices_seen_ != devices_.changes &&
             context_.now.instant >= look_at_) {
    devices_seen_ = devices_.changes;
    look_at_ = context_.now.instant + kNewcomerLookGap;
    AssumeCurrentKeys();
    auto status = PlanRun(RunTrigger::kNewcomers);
    if (status) return StartRun(*std::move(status), RunTrigger::kNewcomers);
    if (status.error().kind != ErrorKind::kNotFound) {
      run_->Tracker().Set(&JobStatus::unapplied_edit, "cannot take new nodes: " + status.error().message);
    }
  }
}

// The status shows the new generation only once the edit has had its effect, which `kubectl wait` relies on.
void Job::ActOnEdit() {
  StatusTracker& tracker = run_->Tracker();
  const std::optional<RunTrigger> trigger = RunTriggerOf(ref_.kind, spec_, tracker.Status());
  const bool must_wait = trigger && (tracker.Count(NodePhase::kInProgress) > 0 || !sync_.IsIdle());
  run_->SetSuperseded(must_wait);
  if (must_wait) return;
  if (trigger) {
    auto status = PlanRun(*trigger);
    if (status) return StartRun(*std::move(status), *trigger);
    if (tracker.Status().run == 0) return Refuse(status.error());
    tracker.Set(&JobStatus::unapplied_edit, "no new run can start: " + status.error().message);
    tracker.Set(&JobStatus::retry, spec_.policy.retry);
  } else {
    tracker.Set(&JobStatus::unapplied_edit, UnappliedEdit(spec_, tracker.Status()));
    // After the number is lowered, as a sync from Git may do, raising it again counts.
    if (spec_.policy.problem.empty())
      tracker.Set(&JobStatus::retry, std::min(tracker.Status().retry, spec_.policy.retry));
  }
  tracker.Set(&JobStatus::observed_generation, generation_);
}

Result<JobStatus> Job::PlanRun(RunTrigger trigger) const {
  const JobStatus none;
  return NextRun({ref_.kind, spec_, devices_, context_.lockstep, sync_.StatusBytesMax(), context_.now.wall},
                 trigger, run_ ? run_->Tracker().Status() : none);
}

void Job::StartRun(JobStatus status, RunTrigger trigger) {
  // The first run of a spec that was never edited has the same task however often etcd goes back. Without an
  // id, a node that has done it does not do it again.
  const bool is_fixed = status.run == 1 && generation_ == 1 && trigger != RunTrigger::kNewcomers;
  if (!is_fixed) status.run_id = context_.random.Id();
  Begin(std::move(status));
}

void Job::Begin(JobStatus status) {
  const bool superseded_is_unstored = run_ && run_->Tracker().Stored() < superseded_in_;
  status.observed_generation = generation_;
  if (run_) status.superseded = run_->Tracker().Status().superseded;
  // A stopped run may have had no room for all that it saw.
  if (run_ && run_->Tracker().IsStopped()) newer_jobs_seen_ = 0;
  if (InfoOf(ref_.kind).supersedes_older_jobs)
    status.order = Order() > 0 ? Order() : devices_.newer_jobs.NextOrder(created_);
  Load(std::move(status));
  run_->Tracker().MarkNew();
  superseded_in_ = superseded_is_unstored ? run_->Tracker().Latest() : 0;
}

// 0.1.0 stored no keys. From now on, a replacement shows.
void Job::AssumeCurrentKeys() {
  StatusTracker& tracker = run_->Tracker();
  for (size_t node = 0; node < tracker.Size(); ++node) {
    const NodeStatus& status = tracker.Node(node);
    if (status.phase != NodePhase::kSuccessful || !status.key.empty()) continue;
    if (const EdgeNode* device = devices_.cache.Find(status.name)) tracker.SetKey(node, KeyTag(*device));
  }
}

// A run's own task may leave out fields.
const protocol::TaskSpec& Job::WholeTask() const {
  return spec_.plan ? spec_.plan->work.task : run_->Tracker().Status().work.task;
}

void Job::TellOlderJobs() {
  if (run_ && InfoOf(ref_.kind).supersedes_older_jobs)
    devices_.newer_jobs.Note(ref_, WholeTask(), run_->Tracker());
}

void Job::YieldToNewerJobs() {
  const NewerJobs& newer_jobs = devices_.newer_jobs;
  if (!CanBeSuperseded() || Order() == 0 || newer_jobs_seen_ == newer_jobs.Changes()) return;
  StatusTracker& tracker = run_->Tracker();
  Superseded superseded = newer_jobs.Extend(ref_.kind, WholeTask(), tracker.Status(),
                                            std::exchange(newer_jobs_seen_, newer_jobs.Changes()));
  if (superseded == tracker.Status().superseded) return;
  JobStatus grown = tracker.Status();
  grown.superseded = std::move(superseded);
  if (SmallestStatusBytes(ref_.kind, grown) <= sync_.StatusBytesMax()) {
    tracker.Set(&JobStatus::superseded, std::move(grown.superseded));
  } else {
    tracker.Set(&JobStatus::stop_reason, kTooManySuperseded);
    if (tracker.IsFinished()) tracker.Set(&JobStatus::reason, kTooManySuperseded);
  }
  tracker.FlushNow();
  superseded_in_ = tracker.Latest();
  run_->OnEdit();
}

void Job::Refuse(const Error& error) {
  Begin({.phase = JobPhase::kFailure,
         .reason = error.message,
         .start_time = context_.now.wall,
         .completion_time = context_.now.wall,
         .nodes = run_ ? run_->Tracker().Status().nodes : std::vector<NodeStatus>(),
         .retry = spec_.policy.retry});
}

bool Job::AwaitsNewcomers() const {
  return spec_.policy.continuous && spec_.plan && spec_.policy.problem.empty() && run_ &&
         run_->Tracker().IsFinished() && !run_->Tracker().IsStopped() && !run_->Tracker().Status().restored &&
         (run_->Tracker().Status().run == 0 ||
          spec_.plan->work.content_hash == run_->Tracker().Status().work.content_hash);
}

void Job::Advance() {
  if (!run_) return;
  prerequisites_.Advance(*run_, spec_);
  // Whatever kept the run waiting, its timers start again in full.
  const std::string_view obstacle = Obstacle();
  if (obstacle.empty() != std::exchange(was_connected_, obstacle.empty())) must_resume_ = true;
  if (std::exchange(must_resume_, false)) run_->Resume();
  run_->Advance(obstacle);
}

std::string_view Job::Obstacle() const {
  if (!context_.broker_up) return "waiting for the bridge to reach the broker";
  if (sync_.IsFailing()) return "waiting for the API server to take a write";
  return prerequisites_.Missing(*run_);
}

bool Job::IsSettled() const {
  return run_ && run_->IsOver() && run_->Tracker().Status().observed_generation >= generation_ &&
         sync_.IsIdle() && sync_.IsEchoed() && !sync_.NeedsAnnotating() && !AwaitsNewcomers() &&
         !CanBeSuperseded();
}

Instant Job::NextWake() const {
  if (IsSettled()) return linger_until_;
  if (!run_) return sync_.NextWake();
  const StatusTracker& tracker = run_->Tracker();
  Instant wake =
      std::min({sync_.NextWake(), prerequisites_.NextWake(), Obstacle().empty() ? run_->NextWake() : kNever});
  if (!sync_.IsIdle()) return wake;
  // The last slot that a new run waited for may have timed out just now.
  if (tracker.Status().observed_generation < generation_ && tracker.Count(NodePhase::kInProgress) == 0) {
    return context_.now.instant;
  }
  return AwaitsNewcomers() && run_->IsOver() && devices_seen_ != devices_.changes ? std::min(wake, look_at_)
                                                                                  : wake;
}

}  // namespace edgejobs::core
