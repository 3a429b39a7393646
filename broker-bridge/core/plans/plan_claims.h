#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "broker-bridge/api/plan.h"
#include "broker-bridge/core/nodes/inventory_tracker.h"

namespace edgejobs::core {

// Which nodes each plan has, and which revision it lets run. The plans write this, and their jobs read it.
class PlanClaims {
 public:
  PlanClaims(const NodeCache& cache, const InventoryTracker& inventories, const Deliverables& deliverables)
      : cache_(cache), inventories_(inventories), deliverables_(deliverables) {}

  // Of two plans, the one with the lower epoch is the older. `revision_id` is that of its current revision.
  void Set(const std::string& plan, int64_t epoch, const api::PlanSpec& spec, std::string revision_id);
  void Remove(const std::string& plan);
  // The revision whose jobs may act now, if any. The plan must have been set.
  void Open(const std::string& plan, std::optional<protocol::PlanRevision> revision);
  size_t Count() const { return claims_.size(); }
  bool Has(const std::string& plan) const { return claims_.contains(plan); }

  bool LetsRun(const protocol::JobRef& job, const protocol::PlanRevision& revision) const;
  // Whether the plan no longer selects the node, or an older one has it. False for a plan that is not known.
  bool HasLost(const std::string& plan, const std::string& node) const;

  struct Rival {
    std::string_view plan;
    bool is_older = false;
  };
  // Another plan that selects the node for the same target, the oldest if there are several. The node must be
  // enrolled, and selected by `plan`.
  std::optional<Rival> RivalOf(const std::string& plan, const std::string& node) const;

  // With the probes and the revisions of the node's plans, as far as they fit.
  InventoryTracker::Request RequestFor(const std::string& node) const;
  // The id that the plan's probe has on this node. It changes with the node's own values. It
  // is empty while the plan's sources are unread.
  std::string ProbeIdOn(const std::string& plan, const protocol::Probe& probe, const std::string& node) const;
  // Adds what any plan keeps of the repositories.
  void Spare(protocol::Prune& prune) const;
  bool IsCurrent(const std::string& revision_id) const;

  // Rises whenever a plan may have gained or lost nodes by an edit.
  uint64_t Changes() const { return changes_; }

 private:
  struct Claim {
    int64_t epoch = 0;
    std::variant<std::set<std::string>, Selector> selection;
    std::optional<std::string> target;
    std::vector<protocol::Probe> probes;
    size_t probe_bytes = 0;
    std::string revision_id;
    std::string claimed;  // A hash of which nodes it claims for what.
    std::optional<protocol::PlanRevision> open;
    std::vector<std::string> images;
    std::string version_without_image;
    std::optional<std::string> sources;
  };

  static bool Selects(const Claim& claim, const std::string& node, const Labels& labels);

  const NodeCache& cache_;
  const InventoryTracker& inventories_;
  const Deliverables& deliverables_;
  std::map<std::string, Claim> claims_;
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
