#pragma once

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/jobs/newer_jobs.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "broker-bridge/core/nodes/node_lock_queue.h"
#include "broker-bridge/core/nodes/presence_tracker.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// The devices as every run sees them.
struct Devices {
  NodeCache cache;
  PresenceTracker presence_tracker;
  NodeLockQueue turns;
  NewerJobs newer_jobs;
  uint64_t changes = 0;  // Rises when a device is enrolled, relabelled, connects or leaves.
};

// What the parts of one run share.
struct Scope {
  Context& context;
  Devices& devices;
  const Policy& policy;  // The job's. It may change between calls.
  StatusTracker& tracker;
  protocol::Kind kind;
};

// What a run waits for, in words for its status.
struct Wait {
  std::string reason;
  std::optional<WallTime> until;
};

}  // namespace edgejobs::core
