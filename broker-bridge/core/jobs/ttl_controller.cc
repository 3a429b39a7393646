#include "broker-bridge/core/jobs/ttl_controller.h"

#include "broker-bridge/api/job.h"

namespace edgejobs::core {
namespace {

constexpr Duration kDeletionGap = 50ms;
constexpr Duration kRetryAfter = 10s;

}  // namespace

void TtlController::OnSeen(const JobSnapshot& snapshot) {
  const std::optional<Duration>& time_to_live = snapshot.spec.policy.time_to_live;
  const std::optional<JobStatus>& status = snapshot.status;
  if (!time_to_live || !status || !status->completion_time ||
      status->observed_generation < snapshot.generation || IsRestored(snapshot)) {
    return Forget(snapshot.ref);
  }
  expiring_[snapshot.ref] = {snapshot.resource_version, *status->completion_time + *time_to_live};
  check_at_.Set(snapshot.ref, context_.now.instant);
}

void TtlController::Forget(const protocol::JobRef& job) {
  expiring_.erase(job);
  check_at_.Clear(job);
}

void TtlController::Advance() {
  const Now now = context_.now;
  while (now.instant >= next_deletion_at_) {
    const std::optional<protocol::JobRef> job = check_at_.TakeDue(now.instant);
    if (!job) return;
    const Expiring& expiring = expiring_.at(*job);
    if (now.wall < expiring.expiry) {
      check_at_.Set(*job, context_.WakeFor(expiring.expiry));
      continue;
    }
    context_.Emit(DeleteJob{*job, expiring.resource_version, "its ttlSecondsAfterFinished has passed"});
    check_at_.Set(*job, now.instant + kRetryAfter);
    next_deletion_at_ = now.instant + kDeletionGap;
  }
}

}  // namespace edgejobs::core
