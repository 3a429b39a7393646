#pragma once

#include <map>
#include <optional>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// Announces a job's turning points, each once it is stored.
class EventRecorder {
 public:
  EventRecorder(Context& context, protocol::JobRef job) : context_(context), job_(std::move(job)) {}

  // What this status holds is no news.
  void Assume(const StatusTracker& tracker) { told_ = MilestoneOf(tracker); }
  void OnWriting(const StatusTracker& tracker);
  void OnStored();

 private:
  struct Milestone {
    int64_t run = 0;
    size_t stage = 0;
    std::string halt;
    std::optional<JobPhase> phase;
    bool restored = false;
  };

  static Milestone MilestoneOf(const StatusTracker& tracker);

  Context& context_;
  const protocol::JobRef job_;
  Milestone told_;
  Milestone writing_;
  std::vector<RecordEvent> unstored_;
};

// Notices when a user pauses or resumes a running job, which its status does not record.
class PauseObserver {
 public:
  // What a job says when it is first seen running is no news.
  std::optional<RecordEvent> OnJob(const JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job) { paused_.erase(job); }

 private:
  std::map<protocol::JobRef, bool> paused_;  // Of each running job.
};

}  // namespace edgejobs::core
