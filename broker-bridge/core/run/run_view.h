#pragma once

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/jobs/newer_jobs.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "broker-bridge/core/nodes/node_lock_queue.h"
#include "broker-bridge/core/nodes/presence_tracker.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// What all runs know of the nodes.
struct Nodes {
  const NodeCache& cache;
  PresenceTracker presence_tracker;
  NodeLockQueue locks;
  NewerJobs newer_jobs;
  uint64_t changes = 0;  // Rises when a node is enrolled, relabelled, connects or leaves.
};

// What a run's helpers see of it. They cannot change its status: they return decisions, which Run applies.
struct RunView {
  Context& context;
  Nodes& nodes;
  const Policy& policy;  // The job's. It may change between calls.
  const StatusTracker& tracker;
  const protocol::KindInfo& kind;
};

// What a run waits for, in words for its status.
struct Wait {
  std::string reason;
  std::optional<WallTime> until;
};

}  // namespace edgejobs::core
