#pragma once

#include <map>
#include <optional>

#include "broker-bridge/api/job.h"
#include "broker-bridge/core/effects.h"

namespace edgejobs::bridge {

// Notices when a user pauses or resumes a running job. The engine announces only the pauses that it began.
class PauseNotices {
 public:
  // What a job says when it is first seen running is no news.
  std::optional<core::RecordEvent> OnJob(const api::JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job) { paused_.erase(job); }

 private:
  std::map<protocol::JobRef, bool> paused_;  // Of each running job.
};

}  // namespace edgejobs::bridge
