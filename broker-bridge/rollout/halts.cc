#include "broker-bridge/rollout/halts.h"

#include <algorithm>

namespace edgejobs::rollout {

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
  scope.ledger.Set(&JobStatus::stop_reason, "stopped early: " + reason);
}

void PauseRun(const Scope& scope, std::string reason, bool ends_stage) {
  scope.ledger.Set(&JobStatus::pause, Pause{std::move(reason), scope.policy.resume, ends_stage});
}

void HaltOnFailures(const Scope& scope) {
  const Ledger& ledger = scope.ledger;
  const size_t failed = ledger.CountFailedAfterDispatch();
  const OnFailure on_failure = scope.policy.on_failure;
  if (on_failure == OnFailure::kContinue || ledger.IsStopped()) return;
  if (on_failure == OnFailure::kPause &&
      (ledger.Status().pause || failed <= ledger.Status().forgiven_failures))
    return;
  // With no node left to spare, the verdict says it all.
  if (ledger.Count(NodePhase::kPending) == 0 ||
      !scope.policy.tolerance.ExceededBy(failed, ledger.CountJudged()))
    return;
  Halt(scope, DescribeFailures(ledger.CountFailed(), ledger.CountJudged(), scope.policy.tolerance),
       /*ends_stage=*/false);
}

void ResumeIfAsked(const Scope& scope) {
  Ledger& ledger = scope.ledger;
  const std::optional<Pause> pause = ledger.Status().pause;
  if (!pause || scope.policy.resume <= pause->resume) return;
  ledger.Set(&JobStatus::pause, std::nullopt);
  ledger.Set(&JobStatus::forgiven_failures, ledger.CountFailedAfterDispatch());
  // The stage may have gained nodes during the pause, by an edit or a label, and those must not skip it.
  const size_t stage = ledger.Status().stage.number;
  const auto is_due = [stage](const NodeStatus& node) { return node.stage == stage && !node.HasEnded(); };
  if (pause->ends_stage && std::ranges::none_of(ledger.Status().nodes, is_due))
    ledger.Set(&JobStatus::stage, {stage + 1});
}

}  // namespace edgejobs::rollout
