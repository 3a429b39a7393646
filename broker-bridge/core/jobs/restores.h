#pragma once

#include <optional>

#include "broker-bridge/core/api_types.h"

// What a stored status is worth: it may be another object's, come from a backup, or be damaged.
namespace edgejobs::core {

struct Resumption {
  std::optional<JobStatus> status;
  bool halted = false;  // It now ends a run or holds the job, which the stored one does not.
};

// The status to go on from. It takes the snapshot's.
Resumption TakeStatus(JobSnapshot& snapshot, WallTime now);

}  // namespace edgejobs::core
