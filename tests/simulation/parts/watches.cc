#include "tests/simulation/parts/watches.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

size_t CollectionOf(const Change& change) {
  if (std::holds_alternative<JobVersion>(change) || std::holds_alternative<JobGone>(change)) return 0;
  if (std::holds_alternative<api::Revocation>(change) || std::holds_alternative<RevocationGone>(change))
    return 2;
  if (std::holds_alternative<api::NodeSetInfo>(change) || std::holds_alternative<NodeSetGone>(change))
    return 4;
  if (std::holds_alternative<PlanVersion>(change) || std::holds_alternative<PlanGone>(change)) return 5;
  return std::holds_alternative<Secret>(change) ? 3 : 1;
}

}  // namespace

Watches::Watches(World& world, Process& process, std::function<void(const Change&)> on_change,
                 std::function<void(bool)> on_health)
    : world_(world), process_(process), on_change_(std::move(on_change)), on_health_(std::move(on_health)) {
  world_.api.Watch({[this](const Change& change) { Forward(change); }, [this] { OnOutage(); }});
  Relist();
}

void Watches::Relist() {
  following_ = false;
  process_.After(world_.dice.Between(1ms, 2s), [this, list = ++lists_] {
    if (list == lists_) List();
  });
}

void Watches::OnOutage() {
  process_.After(0ms, [this] { on_health_(false); });
  Relist();
}

void Watches::List() {
  if (!world_.api.IsUp()) return Relist();
  following_ = true;
  last_arrival_ = {};
  TakeList(world_.api.List());
  on_health_(true);
}

void Watches::TakeList(const std::vector<Change>& objects) {
  std::set<protocol::JobRef> jobs_gone = jobs_;
  std::set<std::string> edge_nodes_gone = edge_nodes_;
  std::set<std::string> revocations_gone = revocations_;
  std::set<std::string> node_sets_gone = node_sets_;
  std::set<api::PlanRef> plans_gone = plans_;
  for (const Change& object : objects) {
    if (const auto* plan = std::get_if<PlanVersion>(&object)) plans_gone.erase((*plan)->snapshot.ref);
    if (const auto* set = std::get_if<api::NodeSetInfo>(&object)) node_sets_gone.erase(set->name);
    if (const auto* job = std::get_if<JobVersion>(&object)) jobs_gone.erase((*job)->snapshot.ref);
    if (const auto* edge_node = std::get_if<api::EdgeNodeSnapshot>(&object))
      edge_nodes_gone.erase(edge_node->name);
    if (const auto* revocation = std::get_if<api::Revocation>(&object))
      revocations_gone.erase(revocation->name);
  }
  for (const protocol::JobRef& job : jobs_gone) Take(JobGone{job});
  for (const std::string& name : edge_nodes_gone) Take(EdgeNodeGone{name});
  for (const std::string& name : revocations_gone) Take(RevocationGone{name});
  for (const std::string& name : node_sets_gone) Take(NodeSetGone{name});
  for (const api::PlanRef& plan : plans_gone) Take(PlanGone{plan});
  for (const Change& object : objects) Take(object);
}

void Watches::Forward(const Change& change) {
  if (!following_ || !process_.IsAlive()) return;
  const Duration lag_max = world_.faults.Strikes(Hazard::kWatchLags, process_.Name()) ? 15s : 40ms;
  Instant& arrival = last_arrival_.at(CollectionOf(change));
  arrival = std::max(arrival, world_.timeline.Time() + world_.dice.Between(1ms, lag_max));
  process_.At(arrival, [this, change, list = lists_] {
    if (list == lists_) Take(change);
  });
}

void Watches::Take(const Change& change) {
  if (const auto* job = std::get_if<JobVersion>(&change)) jobs_.insert((*job)->snapshot.ref);
  if (const auto* gone = std::get_if<JobGone>(&change)) jobs_.erase(gone->job);
  if (const auto* edge_node = std::get_if<api::EdgeNodeSnapshot>(&change))
    edge_nodes_.insert(edge_node->name);
  if (const auto* gone = std::get_if<EdgeNodeGone>(&change)) edge_nodes_.erase(gone->name);
  if (const auto* revocation = std::get_if<api::Revocation>(&change)) revocations_.insert(revocation->name);
  if (const auto* gone = std::get_if<RevocationGone>(&change)) revocations_.erase(gone->name);
  if (const auto* set = std::get_if<api::NodeSetInfo>(&change)) node_sets_.insert(set->name);
  if (const auto* gone = std::get_if<NodeSetGone>(&change)) node_sets_.erase(gone->name);
  if (const auto* plan = std::get_if<PlanVersion>(&change)) plans_.insert((*plan)->snapshot.ref);
  if (const auto* gone = std::get_if<PlanGone>(&change)) plans_.erase(gone->plan);
  on_change_(change);
}

}  // namespace edgejobs::simulation
