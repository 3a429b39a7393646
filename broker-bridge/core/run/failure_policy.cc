#include "broker-bridge/core/run/failure_policy.h"

namespace edgejobs::core {

std::string DescribeFailures(size_t failed, size_t total, const Tolerance& tolerance) {
  return fmt::format("{}/{} nodes failed, which exceeds the failure tolerance of {}", failed, total,
                     tolerance.ToString());
}

Halt HaltFor(const Policy& policy, std::string reason, bool ends_stage) {
  if (policy.on_failure != OnFailure::kPause) return Stop{"stopped early: " + reason};
  if (ends_stage) reason += " (a retry repeats this stage, and a resume skips it)";
  return Pause{std::move(reason), policy.resume, ends_stage};
}

std::optional<Halt> HaltForFailures(const RunView& run) {
  const StatusTracker& tracker = run.tracker;
  const Policy& policy = run.policy;
  const size_t failed = tracker.CountFailedAfterDispatch();
  if (policy.on_failure == OnFailure::kContinue || tracker.IsStopped()) return std::nullopt;
  if (policy.on_failure == OnFailure::kPause &&
      (tracker.Status().pause || failed <= tracker.Status().forgiven_failures))
    return std::nullopt;
  if (!run.HasNodesToProtect() || !policy.tolerance.ExceededBy(failed, tracker.CountJudged()))
    return std::nullopt;
  return HaltFor(policy, DescribeFailures(tracker.CountFailed(), tracker.CountJudged(), policy.tolerance),
                 /*ends_stage=*/false);
}

}  // namespace edgejobs::core
