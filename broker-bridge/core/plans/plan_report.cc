#include "broker-bridge/core/plans/plan_report.h"

#include "common/base/text.h"

namespace edgejobs::core {
namespace {

using api::PlanPhase;

struct PlanVerdict {
  PlanPhase phase;
  std::string reason;
};

std::string CountNodes(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string DescribeTrouble(const std::string& plan, const api::PlanCounts& counts) {
  using enum api::PlanNodeState;
  std::vector<std::string> parts;
  if (counts[kDrifted] > 0)
    parts.push_back(CountNodes(counts[kDrifted], "node has drifted", "nodes have drifted"));
  if (counts[kConflict] > 0)
    parts.push_back(
        CountNodes(counts[kConflict], "node belongs to an older plan", "nodes belong to an older plan"));
  if (counts[kFailed] > 0) {
    parts.push_back(fmt::format("{} failed; try again with: kubectl edgejobs retry nodeplan/{}",
                                CountNodes(counts[kFailed], "node", "nodes"), plan));
  }
  return Join(parts, ", and ");
}

std::string DescribeReady(const api::PlanCounts& counts) {
  const size_t offline = counts[api::PlanNodeState::kOffline];
  if (counts.Total() == 0) return "the plan selects no node";
  if (counts.Online() == 0) return "no node is online";
  return CountNodes(counts.Online(), "node matches", "nodes match") +
         (offline == 0 ? "" : ", and " + CountNodes(offline, "is offline", "are offline"));
}

PlanVerdict JudgePlan(const api::PlanSnapshot& plan, const PlanSituation& situation,
                      const api::PlanStatus& status) {
  using enum api::PlanNodeState;
  const std::string& name = plan.ref.name;
  const api::PlanCounts& counts = status.counts;
  if (!plan.spec) return {PlanPhase::kInvalid, "the spec is invalid: " + plan.spec.error().message};
  if (const Result<std::string>& sources = plan.spec->sources; !sources)
    return {sources.error().kind == ErrorKind::kDenied ? PlanPhase::kInvalid : PlanPhase::kProgressing,
            sources.error().message};
  if (status.restored) {
    return {PlanPhase::kRestored, fmt::format("{}, so it changes nothing; once its spec is what you want, "
                                              "run: kubectl edgejobs resume nodeplan/{}",
                                              status.restored->reason, name)};
  }
  if (!situation.has_heard_nodes)
    return {PlanPhase::kProgressing, situation.has_broker ? "waiting to hear from the nodes"
                                                          : "waiting for the bridge to reach the broker"};
  if (counts[kMatching] == counts.Online()) return {PlanPhase::kReady, DescribeReady(counts)};
  const api::Revision& revision = status.revisions.back();
  if (!revision.stop_reason.empty()) {
    const std::string undo = status.revisions.size() == 1
                                 ? ""
                                 : fmt::format("go back with: kubectl edgejobs undo nodeplan/{}, or ", name);
    return {PlanPhase::kStopped,
            fmt::format("revision {} has stopped: {}; {}go on with: kubectl edgejobs retry nodeplan/{}",
                        revision.number, revision.stop_reason, undo, name)};
  }
  if (plan.spec->policy.paused || !situation.pause.empty()) {
    return {PlanPhase::kPaused, fmt::format("paused{}{}; continue with: kubectl edgejobs resume nodeplan/{}",
                                            situation.pause.empty() ? "" : ": ", situation.pause, name)};
  }
  if (!situation.wait.empty()) return {PlanPhase::kProgressing, situation.wait};
  if (counts[kUpdating] > 0)
    return {PlanPhase::kProgressing, "updating " + CountNodes(counts[kUpdating], "node", "nodes")};
  if (counts[kWaiting] > 0)
    return {PlanPhase::kProgressing, CountNodes(counts[kWaiting], "node waits", "nodes wait")};
  return {PlanPhase::kDegraded, DescribeTrouble(name, counts)};
}

}  // namespace

void Summarize(const api::PlanSnapshot& plan, const PlanSituation& situation, WallTime now,
               api::PlanStatus& status) {
  const auto [phase, reason] = JudgePlan(plan, situation, status);
  status.phase = phase;
  status.reason = Shorten(reason, 2 * protocol::kReasonBytesMax);

  const WallTime second = ToTheSecond(now);
  const std::optional<api::PlanStatus>& stored = plan.status;
  const bool ready_stays = stored && (stored->phase == PlanPhase::kReady) == (phase == PlanPhase::kReady);
  status.ready_changed_at = ready_stays ? stored->ready_changed_at : second;
  status.conflict_changed_at = stored && !stored->conflict.empty() ? stored->conflict_changed_at : second;
  if (status.conflict.empty()) status.conflict_changed_at = WallTime();
}

std::vector<RecordEvent> PlanEvents(const api::PlanSnapshot& plan, const api::PlanStatus& status) {
  const api::PlanStatus none;
  const api::PlanStatus& before =
      plan.status && plan.status->identity == status.identity ? *plan.status : none;
  std::vector<RecordEvent> events;
  const bool is_revised =
      !status.revisions.empty() && !status.restored &&
      (before.revisions.empty() || before.revisions.back().id != status.revisions.back().id);
  if (is_revised) {
    const api::Revision& revision = status.revisions.back();
    events.push_back(
        {plan.ref, "Revised", false,
         fmt::format(
             "began revision {}{}", revision.number,
             revision.undo_to > 0 ? fmt::format(", which goes back to revision {}", revision.undo_to) : "")});
  }
  if (!status.conflict.empty() && before.conflict.empty())
    events.push_back({plan.ref, "Conflict", true, status.conflict});
  if ((status.phase != before.phase || is_revised) && status.phase != PlanPhase::kProgressing) {
    const bool is_trouble = status.phase != PlanPhase::kReady && status.phase != PlanPhase::kPaused;
    const std::string_view phase = api::kPlanPhases.Of(status.phase);
    events.push_back({plan.ref, phase, is_trouble, fmt::format("is {}: {}", phase, status.reason)});
  }
  return events;
}

}  // namespace edgejobs::core
