#include "tests/simulation/checks/plan_checks.h"

namespace edgejobs::simulation {
namespace {

std::string CurrentRevisionId(JsonView plan) {
  const std::vector<JsonView> revisions = plan["status"]["revisions"].Items();
  return revisions.empty() ? "" : revisions.back()["id"].String();
}

}  // namespace

void PlanChecks::OnStored(JsonView plan) {
  const JsonView status = plan["status"];
  const std::string name = plan["metadata"]["name"].String();
  if (status.Exists()) timeline_.Tally("plan " + status["phase"].String());
  for (const JsonView node : status["differing"].Items())
    timeline_.Tally("plan's node " + node["state"].String());
  if (timeline_.IsTracing() && status.Exists()) {
    timeline_.Note("api", "stores the plan {}: revision {} {} ({}) {}", name, status["revision"].Integer(),
                   status["phase"].String(), status["reason"].String(), status["differing"].Dump());
  }
  const std::string id = CurrentRevisionId(plan);
  if (id.empty() || !order_.try_emplace(id, order_.size()).second) return;
  if (status["revisions"].Items().back()["skipsStages"].Bool()) timeline_.Tally("undo skips stages");
  const auto restored = restored_with_resume_.find(plan["metadata"]["uid"].String());
  if (restored == restored_with_resume_.end()) return;
  timeline_.Tally("restored plan goes on");
  timeline_.Require(plan["spec"]["rollout"]["resume"].Integer() > restored->second, Rule::kRestores,
                    "the plan {} begins a revision, though it was restored and nobody has resumed it", name);
}

void PlanChecks::OnSeen(const std::string& bridge, const std::string& name, JsonView plan) {
  const std::string id = plan["status"]["restored"].Exists() ? "" : CurrentRevisionId(plan);
  const std::string before = std::exchange(open_[{bridge, name}], id);
  if (before != id) closed_at_[{bridge, before}] = timeline_.Time();
  closed_at_[{bridge, id}] = kNever;
}

// Whatever a status adds was decided since the one before it was written.
void PlanChecks::OnJobStatus(const std::string& bridge, const Checks::Job& before, const Checks::Job& after) {
  const auto closed = closed_at_.find({bridge, after.manifests.front().plan->id});
  if (closed != closed_at_.end() && closed->second >= before.write_began) return;
  for (const auto& [node, shown] : after.status.nodes) {
    const ShownNode& earlier = before.status.Of(node);
    timeline_.Require(
        shown.phase != "InProgress" || (earlier.phase == "InProgress" && earlier.attempt == shown.attempt),
        Rule::kWithdrawal, "{} gives {} a slot in {}, though it has seen that revision end", bridge, node,
        after.name);
  }
}

void PlanChecks::OnSwap(const std::string& node, const protocol::RunRef& run) {
  const std::optional<protocol::PlanRevision>& revision = checks_.JobOf(run).manifests.front().plan;
  if (!revision) return;
  protocol::PlanRevision& latest = applied_[node].try_emplace(revision->plan, *revision).first->second;
  timeline_.Tally("plan changes a node");
  // An earlier one has a higher number only in a snapshot of what a restore had undone, which nothing can
  // tell.
  timeline_.Require(order_.at(revision->id) >= order_.at(latest.id) || revision->Rank() > latest.Rank(),
                    Rule::kWithdrawal, "{} goes back to revision {} of {}, in {}", node, revision->number,
                    revision->plan, Label(run));
  latest = *revision;
}

}  // namespace edgejobs::simulation
