#include "broker-bridge/core/jobs/node_sets.h"

#include <algorithm>

#include "broker-bridge/api/limits.h"

namespace edgejobs::core {
namespace {

// How many of the nodes fit in one set. It is at least one.
size_t CountFitting(std::span<const NodeStatus> nodes, size_t nodes_per_set) {
  size_t count = 0;
  for (size_t bytes = 0; count < std::min(nodes.size(), nodes_per_set) && bytes < api::kObjectBytesMax / 2;)
    bytes += api::StoredNameBytes(nodes[count++]);
  return count;
}

}  // namespace

std::vector<api::NodeSetRef> PlanNodeSets(const protocol::JobRef& job, std::span<const NodeStatus> nodes,
                                          const JobStatus& earlier, size_t nodes_per_set, Random& random) {
  // The job's name may leave no room for more, so a set's name has its uid.
  const std::string prefix = job.uid + '-';
  std::vector<api::NodeSetRef> sets;
  std::span<const NodeStatus> earlier_nodes = earlier.nodes;
  while (!nodes.empty()) {
    const size_t count = CountFitting(nodes, nodes_per_set);
    const api::NodeSetRef old =
        sets.size() < earlier.node_sets.size() ? earlier.node_sets[sets.size()] : api::NodeSetRef();
    const bool serves_again =
        old.name.starts_with(prefix) && std::ranges::equal(nodes.first(count), earlier_nodes.first(old.nodes),
                                                           {}, &NodeStatus::name, &NodeStatus::name);
    sets.push_back({serves_again ? old.name : prefix + random.Id(), count});
    nodes = nodes.subspan(count);
    earlier_nodes = earlier_nodes.subspan(old.nodes);
  }
  return sets;
}

}  // namespace edgejobs::core
