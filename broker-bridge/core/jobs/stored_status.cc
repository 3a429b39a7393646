#include "broker-bridge/core/jobs/stored_status.h"

#include <fmt/core.h>

#include <utility>

#include "broker-bridge/api/job.h"

namespace edgejobs::core {
namespace {

// Nobody knows what the unfinished nodes have done. One that still has a task is told to cancel when it
// reports.
void AbandonRun(JobStatus& status, ReasonCode reason_code, const std::string& reason, WallTime now) {
  for (NodeStatus& node : status.nodes) {
    if (!node.HasEnded()) node = {node.name, NodePhase::kUnknown, reason_code, node.stage, {}, node.attempt};
  }
  status.phase = JobPhase::kFailure;
  status.reason = status.stop_reason = reason;
  status.completion_time = now;
  status.pause.reset();
  status.waiting_until.reset();
}

// The next write would hide it.
void NoteDamage(JobStatus& status, const std::string& damage) {
  constexpr std::string_view kNote = "the stored status is damaged: ";
  if (damage.empty() || status.reason.find(kNote) != std::string::npos) return;
  status.reason += fmt::format("{}{}{}", status.reason.empty() ? "" : "; ", kNote, damage);
}

// A job that had ended keeps its verdict.
void MarkRestored(JobStatus& status, const JobSnapshot& snapshot, WallTime now) {
  const std::string reason = fmt::format(
      "restored from a backup, so it changes nothing; if it is still wanted, run: kubectl edgejobs retry {}",
      snapshot.ref.name);
  if (status.phase == JobPhase::kInProgress) AbandonRun(status, ReasonCode::kRestored, reason, now);
  if (!status.reason.starts_with(reason)) status.reason = reason;
  NoteDamage(status, snapshot.damage);
  if (std::exchange(status.restored, true) && status.identity == api::IdentityOf(snapshot.ref)) return;
  // A retry that came with the backup is not the one that the job waits for.
  status.retry = snapshot.spec.policy.retry;
  status.observed_generation = snapshot.generation;
  status.identity = api::IdentityOf(snapshot.ref);
}

}  // namespace

StoredStatus TakeStatus(JobSnapshot& snapshot, WallTime now) {
  const bool restored = IsRestored(snapshot);
  std::optional<JobStatus> status = std::exchange(snapshot.status, std::nullopt);
  // A copy under a new name is a new job.
  if (status) {
    const std::string& origin = status->identity.empty() ? snapshot.annotated_identity : status->identity;
    if (!origin.empty() && !api::HasNameOf(snapshot.ref, origin)) status.reset();
  }
  if (!status && !restored) return {};
  if (!status) {
    status = {.start_time = now};
  } else if (status->identity.empty() && !restored && InfoOf(snapshot.ref.kind).supersedes_older_jobs) {
    // 0.1.0 stored no order. After a restore, the creation time says nothing of it.
    status->order = snapshot.created.time_since_epoch().count();
  }
  // A new object counts its generations from 1 again.
  if (api::IsOfEarlierNamesake(snapshot.ref, status->identity) ||
      status->observed_generation > snapshot.generation)
    status->observed_generation = 0;

  if (restored) {
    const JobStatus stored = *status;
    MarkRestored(*status, snapshot, now);
    const bool halted = *status != stored;
    return {std::move(status), halted};
  }
  status->restored = false;
  const bool goes_on = status->phase == JobPhase::kInProgress ||
                       (snapshot.spec.policy.RunsAgain() && status->stop_reason.empty());
  NoteDamage(*status, snapshot.damage);
  if (snapshot.damage.empty() || !goes_on) return {std::move(status)};
  AbandonRun(*status, ReasonCode::kStatusDamaged,
             fmt::format("stopped, because the stored status is damaged: {}; start a new run with: kubectl "
                         "edgejobs retry {}",
                         snapshot.damage, snapshot.ref.name),
             now);
  return {std::move(status), /*halted=*/true};
}

}  // namespace edgejobs::core
