#include "broker-bridge/host/pause_notices.h"

namespace edgejobs::bridge {

std::optional<core::RecordEvent> PauseNotices::OnJob(const api::JobSnapshot& snapshot) {
  const protocol::JobRef& job = snapshot.ref;
  if (!snapshot.status || snapshot.status->phase != api::JobPhase::kInProgress) {
    paused_.erase(job);
    return std::nullopt;
  }
  const bool paused = snapshot.spec.policy.paused;
  if (std::exchange(paused_.try_emplace(job, paused).first->second, paused) == paused) return std::nullopt;
  if (paused) return core::RecordEvent{job, "Paused", false, "paused: spec.rollout.paused is set"};
  // The engine will tell when its own pause ends.
  if (snapshot.status->pause) return std::nullopt;
  return core::RecordEvent{job, "Resumed", false, "resumed"};
}

}  // namespace edgejobs::bridge
