#include "broker-bridge/core/run/failure_policy.h"

#include <algorithm>

namespace edgejobs::core {

std::string DescribeFailures(size_t failed, size_t total, const Tolerance& tolerance) {
  return fmt::format("{}/{} nodes failed, which exceeds the failure tolerance of {}", failed, total,
                     tolerance.ToString());
}

void Halt(const Scope& scope, const std::string& reason, bool ends_stage) {
  if (scope.policy.on_failure == OnFailure::kPause) {
    return PauseRun(scope,
                    ends_stage ? reason + " (a retry repeats this stage, and a resume skips it)" : reason,
                    ends_stage);
  }
  scope.tracker.Set(&JobStatus::stop_reason, "stopped early: " + reason);
}

void PauseRun(const Scope& scope, std::string reason, bool ends_stage) {
  scope.tracker.Set(&JobStatus::pause, Pause{std::move(reason), scope.policy.resume, ends_stage});
}

void HaltOnFailures(const Scope& scope) {
  const StatusTracker& tracker = scope.tracker;
  const size_t failed = tracker.CountFailedAfterDispatch();
  const OnFailure on_failure = scope.policy.on_failure;
  if (on_failure == OnFailure::kContinue || tracker.IsStopped()) return;
  if (on_failure == OnFailure::kPause &&
      (tracker.Status().pause || failed <= tracker.Status().forgiven_failures))
    return;
  // With no node left to spare, the verdict says it all.
  if (tracker.Count(NodePhase::kPending) == 0 ||
      !scope.policy.tolerance.ExceededBy(failed, tracker.CountJudged()))
    return;
  Halt(scope, DescribeFailures(tracker.CountFailed(), tracker.CountJudged(), scope.policy.tolerance),
       /*ends_stage=*/false);
}

void ResumeIfAsked(const Scope& scope) {
  StatusTracker& tracker = scope.tracker;
  const std::optional<Pause> pause = tracker.Status().pause;
  if (!pause || scope.policy.resume <= pause->resume) return;
  tracker.Set(&JobStatus::pause, std::nullopt);
  tracker.Set(&JobStatus::forgiven_failures, tracker.CountFailedAfterDispatch());
  // The stage may have gained nodes during the pause, by an edit or a label, and those must not skip it.
  const size_t stage = tracker.Status().stage.number;
  const auto is_due = [stage](const NodeStatus& node) { return node.stage == stage && !node.HasEnded(); };
  if (pause->ends_stage && std::ranges::none_of(tracker.Status().nodes, is_due))
    tracker.Set(&JobStatus::stage, {stage + 1});
}

}  // namespace edgejobs::core
