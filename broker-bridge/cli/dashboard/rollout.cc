#include "broker-bridge/cli/dashboard/rollout.h"

#include <algorithm>

#include "broker-bridge/cli/plans/preview.h"
#include "broker-bridge/cli/views/phrases.h"

namespace edgejobs::cli::dashboard {
namespace {

using api::PlanNodeState;

// For a node of which the plan's status says nothing, and whose inventory does not show that it matches.
constexpr std::string_view kUnjudged = "Pending";

// A plan's status names only its first nodes that differ. For the rest, this goes by its jobs and their
// inventories.
class PlanStates {
 public:
  PlanStates(const api::PlanSpec& spec, const Rollout& rollout, const PlanView& plan)
      : spec_(spec), rollout_(rollout), plan_(plan) {
    for (const api::DifferingNode& node : plan.status.differing) listed_.emplace(node.name, node.state);
  }

  Rollout::Cell CellOf(const EdgeNodeView& node) {
    const NodeView* in_job = rollout_.current.job ? FindNode(rollout_.current.job->view, node.name) : nullptr;
    const std::optional<PlanNodeState> state = StateOf(node, in_job);
    return {node.name, &node, state ? api::kPlanNodeStates.Of(*state) : kUnjudged,
            in_job != nullptr && in_job->state == NodeState::kRunning};
  }

 private:
  using Outcome = NodeForecast::Outcome;

  std::optional<PlanNodeState> StateOf(const EdgeNodeView& node, const NodeView* in_job) {
    using enum PlanNodeState;
    const api::PlanCounts& counts = plan_.status.counts;
    if (const auto found = listed_.find(node.name); found != listed_.end()) return found->second;
    if (!node.status.online) return kOffline;
    if (!plan_.up_to_date)
      return OutcomeOf(node) == Outcome::kMatches ? std::optional(kMatching) : std::nullopt;
    if (listed_.size() < api::kPlanNodesListedMax || counts[kMatching] == counts.Online()) return kMatching;

    const NodeState state = in_job == nullptr ? NodeState::kSkipped : in_job->state;
    if (state == NodeState::kRunning) return kUpdating;
    if (state != NodeState::kWaiting && OutcomeOf(node) == Outcome::kMatches) return kMatching;
    if (counts[kFailed] > 0 && HasFailed(node.name)) return kFailed;
    // Where no inventory can tell, the plan goes by the success of its last job.
    const bool has_jobs_ahead =
        in_job != nullptr && rollout_.current.job->view.job.kind != spec_.steps.back().kind;
    if (state != NodeState::kWaiting && !has_jobs_ahead && OutcomeOf(node) == Outcome::kUnknown)
      return kMatching;
    for (const PlanNodeState likely : {kUpdating, kWaiting, kDrifted, kConflict, kFailed}) {
      if (counts[likely] > 0) return likely;
    }
    return std::nullopt;
  }

  bool HasFailed(std::string_view name) const {
    return std::ranges::any_of(rollout_.parts, [&](const Rollout::Part& part) {
      const NodeView* node = part.job->view.failures.empty() ? nullptr : FindNode(part.job->view, name);
      return node != nullptr && node->state == NodeState::kFailed;
    });
  }

  Outcome OutcomeOf(const EdgeNodeView& node) {
    const auto [known, is_new] = outcomes_.try_emplace(node.Inventory());
    if (is_new) known->second = Forecast(spec_, node.Inventory()).outcome;
    return known->second;
  }

  const api::PlanSpec& spec_;
  const Rollout& rollout_;
  const PlanView& plan_;
  std::map<std::string_view, PlanNodeState> listed_;
  std::map<const protocol::Inventory*, Outcome> outcomes_;
};

Rollout RolloutOfPlan(Fleet& fleet, JsonView object) {
  Rollout rollout;
  const PlanView& plan = rollout.plan.emplace(ViewOfPlan(object));
  for (const api::PlanJob& job : plan.status.jobs) {
    const std::string id = IdOf(job.kind, job.name);
    if (!fleet.jobs.contains(id)) continue;
    rollout.parts.push_back({id, fleet.Unpack(id)});
    if (!rollout.current.job || rollout.current.job->view.phase == ViewPhase::kCompleted)
      rollout.current = rollout.parts.back();
  }
  const auto spec = api::ReadPlanSpec(object["spec"]);
  if (!spec) return rollout;
  rollout.policy = spec->policy;
  if (plan.Revision() == 0) return rollout;
  PlanStates states(*spec, rollout, plan);
  for (const EdgeNodeView* node : fleet.Selected(spec->selection))
    rollout.cells.push_back(states.CellOf(*node));
  return rollout;
}

Rollout RolloutOfJob(Fleet& fleet, const std::string& id) {
  const auto job = fleet.Unpack(id);
  Rollout rollout{.policy = job->snapshot.spec.policy, .parts = {{id, job}}, .current = {id, job}};
  // Both have the same order.
  auto enrolled = fleet.nodes.begin();
  for (const NodeView& node : job->view.nodes) {
    const std::string& name = node.status.name;
    if (enrolled == fleet.nodes.end() || enrolled->first != name) enrolled = fleet.nodes.find(name);
    rollout.cells.push_back({name, enrolled == fleet.nodes.end() ? nullptr : &(enrolled++)->second,
                             StateName(job->view, node.state), node.state == NodeState::kRunning});
  }
  return rollout;
}

}  // namespace

const Rollout::Cell* Rollout::Find(std::string_view name) const {
  const auto cell = std::ranges::lower_bound(cells, name, NaturalLess, &Cell::name);
  return cell != cells.end() && cell->name == name ? &*cell : nullptr;
}

Result<Rollout> FindRollout(Fleet& fleet, const std::string& id) {
  if (fleet.jobs.contains(id)) return RolloutOfJob(fleet, id);
  if (const Json* plan = fleet.FindPlan(id)) return RolloutOfPlan(fleet, *plan);
  return Fail(ErrorKind::kNotFound, "the cluster has no {}; it may have been deleted", id);
}

}  // namespace edgejobs::cli::dashboard
