#pragma once

#include <memory>
#include <optional>
#include <string>

#include "broker-bridge/api/job.h"
#include "broker-bridge/core/jobs/event_recorder.h"
#include "broker-bridge/core/jobs/next_run.h"
#include "broker-bridge/core/jobs/run_prerequisites.h"
#include "broker-bridge/core/jobs/status_sync.h"
#include "broker-bridge/core/jobs/stored_status.h"

namespace edgejobs::core {

// One job for as long as the engine has work for it: its spec, its current run and its writes.
class Job {
 public:
  Job(Context& context, Nodes& nodes, JobSnapshot snapshot);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  WallTime Created() const { return created_; }
  // Null until the job has a status.
  Run* CurrentRun() { return run_.get(); }
  const Run* CurrentRun() const { return run_.get(); }

  void OnSeen(const JobSnapshot& snapshot);
  // Unless it has a later one.
  void TakeSpec(const JobSnapshot& snapshot);
  // Whether OnRead would load the snapshot's status, which must then be unpacked.
  bool Loads(const JobSnapshot& snapshot) const { return sync_.IsForeign(snapshot); }
  void OnRead(JobSnapshot snapshot);
  void OnReadFailed() { sync_.OnReadFailed(); }
  void OnWritten(const Result<Written>& written);
  void OnNodeSetDeleted(const std::string& name);
  void OnCredentials(const Result<>& credentials);
  void OnDigests(int64_t run_number, const Result<std::vector<std::string>>& digests);

  // The bridge has regained the API server or the broker, or has lost the broker.
  void Interrupt() { must_resync_ = true; }
  // Stays loaded a little longer, since more results for it may follow.
  void Linger();
  // Call before the job is dropped.
  void Leave(bool deleted);

  // Starts a run if one is due. Every job does this before any advances, so that none jumps the queue.
  void Prepare();
  // A plan's job starts no run by itself. This says whether it is ready for one, and for which reason.
  std::optional<RunTrigger> AwaitsPlannedNodes() const;
  // Starts that run. Only a retry may have no nodes.
  void RunOn(std::vector<NodeStatus> planned);
  const Policy& CurrentPolicy() const { return spec_.policy; }
  // Notes this job's successes in NewerJobs. Every job does this before any yields.
  void TellOlderJobs();
  // Copies what newer jobs have superseded into the status. Every job does this before any advances.
  void YieldToNewerJobs();
  void Advance();
  Instant NextWake() const;

  Instant WriteDueAt() const { return run_ ? sync_.WriteDueAt(Tracker()) : kNever; }
  size_t WriteBytes() const { return run_ ? sync_.ObjectBytes(Tracker()) : 0; }
  // Returns its real size.
  size_t Write();
  // Among upgrades and config changes, the higher is the newer.
  int64_t Order() const { return run_ ? Status().order : 0; }
  // Whether it is storing what a newer job has superseded. That job's success must not be stored first, or a
  // crash and its deletion would leave no trace of it.
  bool IsStoringSuperseded() const {
    return run_ && Tracker().Stored() < superseded_in_ && !sync_.IsFailing();
  }
  bool IsWriting() const { return !sync_.IsIdle() && !sync_.IsFailing(); }

  // Whether the stored status says all that there is to know, so that the job can leave memory.
  bool IsAtRest() const { return IsSettled() && context_.now.instant >= linger_until_; }

 private:
  // These need a run.
  const StatusTracker& Tracker() const { return run_->Tracker(); }
  const JobStatus& Status() const { return Tracker().Status(); }
  bool HasPendingEdit() const { return Status().observed_generation < generation_; }

  void LoadStored(JobSnapshot& snapshot);
  void Load(std::optional<JobStatus> status);
  void AssignNodeSets(JobStatus& status, const JobStatus& earlier);
  void OnStored(StatusTracker::Revision revision);

  Result<JobStatus> NextStatus(RunTrigger trigger, std::vector<NodeStatus> planned = {}) const;
  void StartOrRefuse(RunTrigger trigger, std::vector<NodeStatus> planned = {});
  void WaitBeforeLateNodes();
  Instant LateRunAt() const;
  void StartRun(JobStatus status, RunTrigger trigger);
  void Begin(JobStatus status);
  void Refuse(const Error& error);
  void ActOnEdit();
  void RunOnLateNodes();
  bool CanBeSuperseded() const { return InfoOf(ref_.kind).supersedes_older_jobs && spec_.policy.continuous; }
  const protocol::TaskSpec& WholeTask() const;
  bool IsPlanned() const { return spec_.policy.plan && spec_.run_spec && spec_.policy.problem.empty(); }
  bool AwaitsLateNodes() const;
  bool MayHaveLateNodes() const;

  std::optional<BlockedReason> Blocked() const;
  bool IsSettled() const;

  Context& context_;
  Nodes& nodes_;
  const protocol::JobRef ref_;
  const WallTime created_;
  int64_t generation_;
  JobSpec spec_;
  StatusSync sync_;
  RunPrerequisites prerequisites_;
  EventRecorder events_;
  std::unique_ptr<Run> run_;

  bool must_resync_ = true;
  bool was_blocked_ = true;
  std::optional<uint64_t> node_changes_seen_;  // When it last looked for late nodes.
  std::optional<uint64_t> saw_superseder_at_;  // The lock queue's changes then, if it had a superseder.
  uint64_t newer_jobs_seen_ = 0;
  StatusTracker::Revision superseded_in_ = 0;  // The last change to what newer jobs have superseded.
  Instant check_at_;                           // The earliest time to look for late nodes again.
  Instant loaded_at_;
  Instant linger_until_;
};

}  // namespace edgejobs::core
