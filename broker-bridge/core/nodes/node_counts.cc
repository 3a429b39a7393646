#include "broker-bridge/core/nodes/node_counts.h"

#include <algorithm>
#include <unordered_map>

namespace edgejobs::core {
namespace {

struct Holders {
  uint64_t all = 0;
  uint64_t online = 0;
};

// Keeps the `count_max` heaviest entries, and merges the others into one.
template <typename Value, typename Weigh, typename MergeInto>
void KeepCommonest(std::map<std::string, Value>& entries, size_t count_max, Weigh weigh,
                   MergeInto merge_into) {
  if (entries.size() <= count_max) return;
  std::vector<std::pair<std::string, Value>> sorted(entries.begin(), entries.end());
  std::ranges::stable_sort(sorted, std::greater(), [&](const auto& entry) { return weigh(entry.second); });
  entries.clear();
  for (size_t place = 0; place < sorted.size(); ++place)
    merge_into(entries[place < count_max ? sorted[place].first : std::string(NodeCounts::kOther)],
               sorted[place].second);
}

void BoundTargets(NodeCounts& counts) {
  const auto nodes_of = [](const NodeCounts::Target& target) {
    uint64_t nodes = 0;
    for (const auto& [version, count] : target.by_version) nodes += count;
    return nodes;
  };
  KeepCommonest(counts.targets, NodeCounts::kTargetsMax, nodes_of,
                [](NodeCounts::Target& into, const NodeCounts::Target& from) {
                  into.unhealthy += from.unhealthy;
                  for (const auto& [version, count] : from.by_version) into.by_version[version] += count;
                });
  for (auto& [name, target] : counts.targets) {
    KeepCommonest(target.by_version, NodeCounts::kVersionsPerTargetMax, std::identity(),
                  [](uint64_t& into, uint64_t from) { into += from; });
  }
}

void CountInventory(const protocol::Inventory& inventory, Holders holders, NodeCounts& counts) {
  for (const protocol::TargetState& state : inventory.targets) {
    NodeCounts::Target& target = counts.targets[state.name];
    target.by_version[state.version] += holders.all;
    if (!state.healthy) target.unhealthy += holders.online;
  }
  for (size_t level = 0; level < NodeCounts::kDiskPercents.size(); ++level) {
    if (inventory.DiskPercent() > NodeCounts::kDiskPercents.at(level))
      counts.disk_above.at(level) += holders.all;
  }
}

}  // namespace

NodeCounts CountStatuses(std::span<const CountedNode> statuses, WallTime now) {
  NodeCounts counts{.enrolled = statuses.size()};
  std::optional<WallTime>& soonest = counts.soonest_certificate_expiry;
  // Nodes with equal inventories share one.
  std::unordered_map<const protocol::Inventory*, Holders> inventories;
  for (const auto& [status, inventory] : statuses) {
    Holders& holders = inventories[inventory];
    ++holders.all;
    if (status->online) ++holders.online;
    const std::optional<WallTime> expiry = status->certificate_expiry;
    if (expiry && (!soonest || expiry < soonest)) soonest = expiry;
    for (size_t level = 0; !status->online && status->since && level < NodeCounts::kOfflineTimes.size();
         ++level) {
      if (status->since <= now - NodeCounts::kOfflineTimes.at(level)) ++counts.offline_for.at(level);
    }
  }

  for (const auto& [inventory, holders] : inventories) {
    counts.online += holders.online;
    if (inventory == nullptr) counts.without_inventory = holders.all;
    if (inventory != nullptr) CountInventory(*inventory, holders, counts);
  }
  BoundTargets(counts);
  return counts;
}

}  // namespace edgejobs::core
