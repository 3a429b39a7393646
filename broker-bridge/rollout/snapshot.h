#pragma once

#include <optional>
#include <string>

#include "broker-bridge/rollout/status.h"
#include "common/protocol/messages.h"

namespace edgejobs::rollout {

// A job as the API server had it at one moment.
struct JobSnapshot {
  protocol::JobRef ref;
  std::string resource_version;
  int64_t generation = 0;
  bool deleting = false;
  bool begun_by_kubeedge = false;
  size_t bytes_without_status = 0;
  JobSpec spec;
  std::optional<JobStatus> status;  // Only one that a bridge wrote.
  WallTime created;
  std::string
      annotated_identity;  // What AnnotateJob left on this object, or on the one that it is a copy of.
  std::string damage;      // What is wrong with `status`, if a run cannot resume from it.
};

// The answer to a WriteStatus or an AnnotateJob that succeeded.
struct Written {
  std::string resource_version;
  size_t status_bytes = 0;
};

}  // namespace edgejobs::rollout
