#pragma once

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/jobs/newer_jobs.h"
#include "broker-bridge/core/nodes/busy_nodes.h"
#include "broker-bridge/core/nodes/inventory_tracker.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "broker-bridge/core/nodes/node_lock_queue.h"
#include "broker-bridge/core/nodes/presence_tracker.h"
#include "broker-bridge/core/plans/plan_claims.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// What all runs know of the nodes.
struct Nodes {
  Nodes(Context& context, EdgeNodeStatusWriter& statuses)
      : cache(context.node_cache),
        presence_tracker(context, statuses),
        inventories(context, statuses, presence_tracker),
        plans(cache, inventories, context.deliverables) {}
  Nodes(const Nodes&) = delete;

  const NodeCache& cache;
  PresenceTracker presence_tracker;
  InventoryTracker inventories;
  NodeLockQueue locks{inventories};
  BusyNodes busy{cache};
  NewerJobs newer_jobs;
  PlanClaims plans;
  uint64_t changes = 0;                // Rises when a node is enrolled, relabelled, connects or leaves.
  std::set<std::string> stale_grants;  // The nodes whose downloads a run may now steer otherwise.
};

// What a run's helpers see of it. They cannot change its status: they return decisions, which Run applies.
struct RunView {
  Context& context;
  Nodes& nodes;
  const Policy& policy;  // The job's. It may change between calls.
  const StatusTracker& tracker;
  const protocol::KindInfo& kind;
  const protocol::JobRef job;

  // Whether a halt would spare any node. A plan has more than its run: those that are offline, or join later.
  bool HasNodesToProtect() const { return policy.plan || tracker.Count(NodePhase::kPending) > 0; }
  std::string GroupOf(size_t node) const {
    return nodes.cache.GroupOf(tracker.Node(node).name, policy.per_group.label_key);
  }
  // Whether the slot that the node has, or waits for, is the one in which it downloads.
  bool IsAtDownload(const NodeStatus& node) const {
    if (!kind.lists_images) return kind.downloads && !node.hold;
    return node.hold || !HasHolds(job.kind, tracker.Status().work.task);
  }
};

// What a run waits for, in words for its status.
struct Wait {
  std::string reason;
  std::optional<WallTime> until;
};

}  // namespace edgejobs::core
