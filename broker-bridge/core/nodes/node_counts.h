#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "broker-bridge/api/edge_node.h"

namespace edgejobs::core {

// The enrolled nodes in numbers, for the metrics.
struct NodeCounts {
  // Devices choose these names, so only the commonest are kept. The rest count under kOther.
  static constexpr size_t kTargetsMax = 20;
  static constexpr size_t kVersionsPerTargetMax = 10;
  static constexpr std::string_view kOther = "(other)";
  static constexpr std::array<int64_t, 3> kDiskPercents{80, 90, 95};
  static constexpr std::array<Duration, 3> kOfflineTimes{1h, 24h, 7 * 24h};

  struct Target {
    std::map<std::string, uint64_t> by_version;  // "" for the nodes whose target cannot say.
    uint64_t unhealthy = 0;                      // Of the online nodes.
  };

  uint64_t enrolled = 0;
  uint64_t online = 0;
  std::optional<WallTime> soonest_certificate_expiry;
  uint64_t without_inventory = 0;
  std::map<std::string, Target> targets;
  std::array<uint64_t, kDiskPercents.size()> disk_above{};
  std::array<uint64_t, kOfflineTimes.size()> offline_for{};
};

struct CountedNode {
  const api::EdgeNodeStatus* status = nullptr;
  const protocol::Inventory* inventory = nullptr;  // Null if it has none.
};

NodeCounts CountStatuses(std::span<const CountedNode> statuses, WallTime now);

}  // namespace edgejobs::core
