#pragma once

#include <optional>

#include "broker-bridge/core/api_types.h"

// Decides whether a job can go on from its stored status, which may be another object's, come from a backup,
// or be damaged.
namespace edgejobs::core {

struct StoredStatus {
  std::optional<JobStatus> status;
  bool halted = false;  // It was changed to end the run or to wait for a retry, and must be written.
};

// Moves the status out of the snapshot, and makes it safe to go on from.
StoredStatus TakeStatus(JobSnapshot& snapshot, WallTime now);

}  // namespace edgejobs::core
