#include "broker-bridge/core/jobs/event_recorder.h"

#include <utility>

namespace edgejobs::core {

EventRecorder::Milestone EventRecorder::MilestoneOf(const StatusTracker& tracker) {
  const JobStatus& status = tracker.Status();
  return {status.run, status.stage.number, status.pause ? status.pause->reason : status.stop_reason,
          status.phase, status.restored};
}

void EventRecorder::OnWriting(const StatusTracker& tracker) {
  const JobStatus& status = tracker.Status();
  writing_ = MilestoneOf(tracker);
  const Milestone before = writing_.run == told_.run ? told_ : Milestone();
  const auto tell = [this](std::string_view reason, bool warning, std::string text) {
    unstored_.push_back({job_, reason, warning, std::move(text)});
  };
  unstored_.clear();
  if (status.restored) {
    if (!told_.restored) tell("Restored", true, status.reason);
    return;
  }
  if (writing_.run != before.run)
    tell("Started", false, fmt::format("started run {}; nodes: {}", status.run, tracker.Size()));
  if (!tracker.IsFinished()) {
    if (writing_.stage > before.stage)
      tell("StageStarted", false, fmt::format("started stage {}", writing_.stage));
    if (writing_.halt == before.halt || status.cancelled) return;
    if (status.pause) return tell("Paused", false, "paused: " + writing_.halt);
    return tracker.IsStopped() ? tell("Stopped", true, writing_.halt) : tell("Resumed", false, "resumed");
  }
  if (writing_.phase == before.phase) return;
  if (status.cancelled) return tell("Cancelled", false, "cancelled: spec.rollout.cancelled is set");
  if (status.phase == JobPhase::kFailure) return tell("Failed", true, "failed: " + status.reason);
  tell("Completed", false,
       fmt::format("completed: {}/{} nodes succeeded", tracker.CountJudged() - tracker.CountFailed(),
                   tracker.CountJudged()));
}

void EventRecorder::OnStored() {
  told_ = writing_;
  for (RecordEvent& event : std::exchange(unstored_, {}))
    context_.Record(std::move(event), context_.selector.Has(job_));
}

std::optional<RecordEvent> PauseObserver::OnJob(const JobSnapshot& snapshot) {
  const protocol::JobRef& job = snapshot.ref;
  if (!snapshot.status || snapshot.status->phase != JobPhase::kInProgress) {
    paused_.erase(job);
    return std::nullopt;
  }
  const bool paused = snapshot.spec.policy.paused;
  if (std::exchange(paused_.try_emplace(job, paused).first->second, paused) == paused) return std::nullopt;
  if (paused) return RecordEvent{job, "Paused", false, "paused: spec.rollout.paused is set"};
  // EventRecorder will tell when the bridge's own pause ends.
  if (snapshot.status->pause) return std::nullopt;
  return RecordEvent{job, "Resumed", false, "resumed"};
}

}  // namespace edgejobs::core
