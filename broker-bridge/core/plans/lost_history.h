#pragma once

#include <optional>
#include <span>
#include <string>

#include "broker-bridge/api/plan.h"
#include "broker-bridge/core/run/run_view.h"

namespace edgejobs::core {

// What a plan's nodes have been through that the cluster does not remember. It shows that etcd was restored.
class LostHistory {
 public:
  LostHistory() = default;
  // Only the plan's own nodes count, so that no device can halt the plans of others.
  LostHistory(const api::PlanSnapshot& plan, std::span<const std::string> selected, const Nodes& nodes,
              WallTime now);

  // Why the plan must not go on from the last revision of this status, or nothing.
  std::string Contradicts(const api::PlanStatus& status) const;
  // The highest revision of the plan that a node has had. A resumed plan must get past it.
  std::optional<protocol::PlanRevision> HighestRevision() const;

 private:
  struct Sighting {
    protocol::PlanRevision revision;
    std::string node;
  };
  void Note(const protocol::PlanRevision& revision, const std::string& node);

  std::vector<Sighting> highest_;  // Two if nodes have different ids for it.
  // The latest change by an unknown job, among the nodes that differ from the plan.
  std::string changed_node_;
  WallTime changed_at_;
};

}  // namespace edgejobs::core
