#include "tests/simulation/checks/convergence.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

bool IsSelected(const World& world, const PlanManifest& plan, const Node& node) {
  const std::vector<std::string>& names = plan.pacing.node_names;
  return names.empty() ? world.api.SiteOf(node.Name()) == "north"
                       : std::ranges::count(names, node.Name()) > 0;
}

bool ClaimsTarget(const PlanManifest& plan) {
  return !plan.content.version.empty() || !plan.content.greeting.empty();
}

bool HasContent(const Target& target, const PlanManifest::Content& content) {
  return (content.image.empty() || target.Images().contains(content.image)) &&
         (content.version.empty() || target.Content(protocol::Kind::kNodeUpgrade) == content.version) &&
         (content.greeting.empty() || target.Content(protocol::Kind::kConfigUpdate) == content.greeting);
}

bool OlderPlanHas(const World& world, const std::string& name, const Node& node) {
  const auto epoch = [&](const std::string& plan) {
    return std::pair(world.api.StoredPlans().at(plan)->json["status"]["epoch"].Integer(), plan);
  };
  const PlanOwner::ByName& plans = world.plan_owner.Manifests();
  return ClaimsTarget(plans.at(name)) && std::ranges::any_of(plans, [&](const auto& other) {
           return epoch(other.first) < epoch(name) && ClaimsTarget(other.second) &&
                  IsSelected(world, other.second, node);
         });
}

// Asks of each job of the plan's current revision.
bool AnyJob(const World& world, JsonView status, const std::function<bool(const Checks::Job&)>& holds) {
  const std::string id = status["revisions"].Items().back()["id"].String();
  return std::ranges::any_of(world.checks.Jobs(), [&](const auto& entry) {
    const Checks::Job& job = entry.second;
    return !job.deleted && job.IsOfPlan() && job.manifests.front().plan->id == id && holds(job);
  });
}

// What is wrong with what the plan's status says of the node, or nothing.
std::string_view JudgeNode(World& world, const std::string& name, JsonView status, Node& node) {
  const PlanManifest& plan = world.plan_owner.Manifests().at(name);
  std::string state = "Matching";
  for (const JsonView entry : status["differing"].Items()) {
    if (entry["nodeName"].String() == node.Name()) state = entry["state"].String();
  }
  if ((state == "Conflict") != OlderPlanHas(world, name, node))
    return "is not left to the older of two plans";
  const auto shown_in = [&](const Checks::Job& job) { return job.status.Of(node.Name()); };
  if (state == "Failed")
    return AnyJob(world, status, [&](const auto& job) { return shown_in(job).HasFailed(); })
               ? ""
               : "is called failed, and is not";
  if (state == "Drifted") {
    const bool was_repaired = AnyJob(world, status, [&](const Checks::Job& job) {
      return shown_in(job).HasSucceeded() || shown_in(job).code == "Deferred";
    });
    return !HasContent(node.Service(), plan.content) && (plan.reports_drift || was_repaired)
               ? ""
               : "is called drifted for no cause";
  }
  if (state != "Matching") return state == "Conflict" ? "" : "still waits";
  if (!node.HasOldAgent())
    return HasContent(node.Service(), plan.content) ? "" : "differs, and nothing says so";
  const bool is_named = std::ranges::count(status["withoutInventory"].Strings(), node.Name()) > 0;
  return is_named && AnyJob(world, status, [&](const auto& job) { return shown_in(job).HasSucceeded(); })
             ? ""
             : "has no inventory, and counts as matching without a success or a word";
}

std::optional<std::string> FindInPlan(World& world, const std::string& name) {
  const PlanObject& stored = *world.api.StoredPlans().at(name);
  const JsonView status = stored.json["status"];
  const std::string phase = status["phase"].String();
  if (status["observedGeneration"].Integer() != stored.snapshot.generation ||
      (phase != "Ready" && phase != "Degraded"))
    return fmt::format("the plan {} is {}: {}", name, phase, status["reason"].String());

  int64_t online = 0;
  for (Node& node : world.nodes) {
    if (node.IsRetired() || !world.api.IsEnrolled(node.Name()) ||
        !IsSelected(world, world.plan_owner.Manifests().at(name), node))
      continue;
    ++online;
    if (const std::string_view flaw = JudgeNode(world, name, status, node); !flaw.empty())
      return fmt::format("under the plan {}, {} {}", name, node.Name(), flaw);
  }
  const JsonView summary = status["summary"];
  if (summary["total"].Integer() - summary["offline"].Integer() != online ||
      (phase == "Ready") != (summary["matching"].Integer() == online))
    return fmt::format("the plan {} is {} with {}, and {} of its nodes are online", name, phase,
                       summary.Dump(), online);
  return std::nullopt;
}

}  // namespace

std::optional<Violation> FindDivergence(World& world) {
  for (const auto& [uid, job] : world.checks.Jobs()) {
    if (!job.deleted && !job.IsOfPlan() && !job.status.IsFinished())
      return Violation{Rule::kHealing, fmt::format("{}/{} has not ended", job.name, uid)};
  }
  for (const auto& [name, plan] : world.plan_owner.Manifests()) {
    if (auto flaw = FindInPlan(world, name)) return Violation{Rule::kConvergence, *std::move(flaw)};
  }
  return std::nullopt;
}

}  // namespace edgejobs::simulation
