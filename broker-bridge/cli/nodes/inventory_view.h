#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker-bridge/cli/nodes/node_view.h"

// Which version of each target is where. Its texts come unfiltered from devices, so whoever shows them must
// make them printable.
namespace edgejobs::cli {

// One target on one node.
struct Installation {
  std::string node;
  std::string version;  // Empty if the target cannot say.
  bool healthy = false;
  bool online = false;
  WallTime since;
};

struct VersionCount {
  std::string version;
  size_t nodes = 0;
  size_t unhealthy = 0;
  size_t offline = 0;
};

struct TargetView {
  // The version that most nodes have. Of two that are as common, the higher.
  const std::string& UsualVersion() const { return versions.front().version; }
  bool IsStraggler(const Installation& one) const { return one.version != UsualVersion() || !one.healthy; }

  std::string name;
  std::vector<VersionCount> versions;       // The usual one first, then by count. There is at least one.
  std::vector<Installation> installations;  // By node.
  std::vector<size_t> stragglers;  // Indexes into those: the unhealthy first, then the rarest versions.
};

struct InventoryView {
  size_t nodes = 0;
  std::vector<TargetView> targets;  // By name.
  std::vector<std::string> without_inventory;
};

// Keeps of each node only what the view needs. Revoked nodes do not count.
class InventoryBuilder {
 public:
  // An empty `target` takes all.
  explicit InventoryBuilder(std::string target) : target_(std::move(target)) {}

  void Add(const EdgeNodeView& node);
  InventoryView Finish() &&;

 private:
  std::string target_;
  InventoryView view_;
  std::map<std::string, std::vector<Installation>> installations_;  // By target.
};

}  // namespace edgejobs::cli
