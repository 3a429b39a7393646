#include "tests/simulation/checks/leftovers.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

std::optional<std::string> FindOnNode(World& world, const Node& node) {
  const Disk::Content& journal = node.Journal().Read();
  if (!journal.open.empty()) {
    return fmt::format("{} still has {} open", node.Name(), Label(journal.open.begin()->second.result.run));
  }
  if (!node.IsIdle()) return node.Name() + " is not idle";
  for (const auto& [key, result] : journal.closed) {
    const Checks::Job& job = world.checks.JobOf(result.run);
    if (job.deleted || job.Run() != result.run || result.outcome == protocol::Outcome::kCancelled) continue;
    // A status takes the first outcome that it hears of, and revocation is one.
    const ShownNode& shown = job.status.Of(node.Name());
    if (shown.code == "Revoked" || world.checks.BeganTwice(node.Name(), result.run)) continue;
    // A node does not repeat a result that was closed before etcd went back.
    if (job.rewound && !shown.HasOutcome()) continue;
    const bool refused = shown.code == "Refused";
    if (!refused &&
        shown.phase != (result.outcome == protocol::Outcome::kSuccessful ? "Successful" : "Failure")) {
      return fmt::format("the result of {} on {} is not in the status", Label(result.run), node.Name());
    }
  }
  return std::nullopt;
}

std::optional<Violation> FindOnEdgeNode(World& world, const api::EdgeNodeSnapshot& edge_node) {
  const std::string& name = edge_node.name;
  const bool revoked = world.api.IsRevoked(edge_node.node->key);
  if (edge_node.status.revoked != revoked || (revoked && edge_node.status.online))
    return Violation{Rule::kRevocation,
                     fmt::format("the status of {} does not show whether it is revoked", name)};
  if (edge_node.diagnosis_requests)
    return Violation{Rule::kHealing, name + " still has a diagnosis in its status"};

  Node& node = *std::ranges::find(world.nodes, name, &Node::Name);
  if (revoked || node.IsRetired()) return std::nullopt;
  const PublicKey newest = BridgeKey(world.key_rotations).Public();
  if (node.TrustedKeys() != std::vector{newest})
    return Violation{Rule::kRotation, name + " does not trust the newest key alone"};
  if (edge_node.status.signing_key != newest.Fingerprint())
    return Violation{Rule::kRotation,
                     fmt::format("the status of {} does not show the key that it trusts", name)};
  const protocol::Inventory truth = node.Service().Describe({});
  const Shared<api::NodeInventory>& shown = edge_node.inventory;
  if (node.HasOldAgent()
          ? static_cast<bool>(shown)
          : !shown || shown->content->targets != truth.targets || shown->content->images != truth.images)
    return Violation{Rule::kInventory, fmt::format("the status of {} does not show what it has", name)};
  return std::nullopt;
}

std::optional<std::string> FindUnfinishedWork(World& world) {
  for (const auto& [uid, job] : world.checks.Jobs()) {
    if (job.deleted) continue;
    if (!job.status.IsFinished()) return fmt::format("{}/{} has not ended", job.name, uid);
    if (world.workload.AwaitsReplacement(job))
      return uid + " is continuous, and leaves a replaced device as it is";
    if (job.manifests.back().time_to_live && !job.status.restored && world.checks.ClocksAreTrue())
      return uid + " outlives its time to live";
    if (job.status.generation != std::ssize(job.manifests))
      return fmt::format("an edit of {} goes unseen", uid);
  }
  for (const Node& node : world.nodes) {
    // Nobody can hear these.
    if (node.IsRetired() || !world.api.IsEnrolled(node.Name())) continue;
    if (auto leftover = FindOnNode(world, node)) return leftover;
  }
  const std::vector<Bridge*> bridges = world.LiveBridges();
  if (bridges.size() != 1 || !bridges.front()->IsIdle()) return "the bridge is not idle";
  for (const auto& [topic, packet] : world.broker.Retained()) {
    if (FleetTopics().IsTask(topic)) return topic + " is still retained";
  }
  if (!world.broker.IsQuiet()) return "messages are still on their way";
  return std::nullopt;
}

// One that was made for its job's next write may stay, since that write could still land.
std::optional<std::string> FindUnusedSet(World& world) {
  for (const auto& [name, node_set] : world.api.StoredSets()) {
    const api::NodeSetInfo info = api::ReadNodeSetInfo(*node_set).value();
    const auto job = world.api.StoredJobs().find(info.job.name);
    if (job == world.api.StoredJobs().end()) return name;
    const JobObject& stored = *job->second;
    const bool awaits_write =
        stored.snapshot.ref == info.job && stored.json["status"]["writeID"].String() == info.follows;
    if (!stored.node_sets.contains(name) && !awaits_write) return name;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Violation> FindLeftover(World& world) {
  for (const auto& [name, edge_node] : world.api.EdgeNodes()) {
    if (auto violation = FindOnEdgeNode(world, edge_node.snapshot)) return violation;
  }
  if (auto work = FindUnfinishedWork(world)) return Violation{Rule::kHealing, *std::move(work)};
  if (const auto set = FindUnusedSet(world))
    return Violation{Rule::kNodeSets, fmt::format("no status refers to the NodeSet {}", *set)};
  return std::nullopt;
}

}  // namespace edgejobs::simulation
