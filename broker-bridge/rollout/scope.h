#pragma once

#include "broker-bridge/rollout/context.h"
#include "broker-bridge/rollout/ledger.h"
#include "broker-bridge/rollout/liveness.h"
#include "broker-bridge/rollout/newer_jobs.h"
#include "broker-bridge/rollout/roster.h"
#include "broker-bridge/rollout/turns.h"

namespace edgejobs::rollout {

// The devices as every run sees them.
struct Devices {
  Roster roster;
  Liveness liveness;
  Turns turns;
  NewerJobs newer_jobs;
  uint64_t changes = 0;  // Rises when a device is enrolled, relabelled, connects or leaves.
};

// What the parts of one run share.
struct Scope {
  Context& context;
  Devices& devices;
  const Policy& policy;  // The job's. It may change between calls.
  Ledger& ledger;
  protocol::Kind kind;
};

// What a run waits for, in words for its status.
struct Wait {
  std::string reason;
  std::optional<WallTime> until;
};

}  // namespace edgejobs::rollout
