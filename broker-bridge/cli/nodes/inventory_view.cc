#include "broker-bridge/cli/nodes/inventory_view.h"

#include <algorithm>

#include "common/protocol/versions.h"

namespace edgejobs::cli {
namespace {

// A version that no node can name is never the usual one, unless it is the only one.
bool IsMoreUsual(const VersionCount& left, const VersionCount& right) {
  if (left.version.empty() != right.version.empty()) return right.version.empty();
  if (left.nodes != right.nodes) return left.nodes > right.nodes;
  const bool is_left_valid = IsVersion(left.version);
  if (is_left_valid != IsVersion(right.version)) return is_left_valid;
  return is_left_valid && CompareVersions(left.version, right.version) > 0;
}

TargetView ViewOfTarget(const std::string& name, std::vector<Installation> installations) {
  TargetView target{.name = name, .installations = std::move(installations)};
  std::map<std::string, VersionCount> counts;
  for (const Installation& one : target.installations) {
    VersionCount& count = counts.try_emplace(one.version, VersionCount{one.version}).first->second;
    ++count.nodes;
    if (!one.healthy) ++count.unhealthy;
    if (!one.online) ++count.offline;
  }
  for (const auto& entry : counts) target.versions.push_back(entry.second);
  std::ranges::stable_sort(target.versions, IsMoreUsual);
  for (size_t index = 0; index < target.installations.size(); ++index) {
    if (target.IsStraggler(target.installations[index])) target.stragglers.push_back(index);
  }
  std::ranges::stable_sort(target.stragglers, {}, [&](size_t index) {
    const Installation& one = target.installations[index];
    return std::pair(one.healthy, counts.at(one.version).nodes);
  });
  return target;
}

}  // namespace

void InventoryBuilder::Add(const EdgeNodeView& node) {
  if (node.revoked) return;
  ++view_.nodes;
  if (node.Inventory() == nullptr) return view_.without_inventory.push_back(node.name);
  const std::vector<protocol::TargetState>& targets = node.Inventory()->targets;
  for (size_t index = 0; index < targets.size(); ++index) {
    const protocol::TargetState& target = targets[index];
    if (!target_.empty() && target.name != target_) continue;
    installations_[target.name].push_back(
        {node.name, target.version, target.healthy, node.status.online, node.inventory->since.at(index)});
  }
}

InventoryView InventoryBuilder::Finish() && {
  for (auto& [name, installations] : installations_)
    view_.targets.push_back(ViewOfTarget(name, std::move(installations)));
  return std::move(view_);
}

}  // namespace edgejobs::cli
