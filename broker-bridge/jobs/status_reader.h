#pragma once

#include <optional>

#include "broker-bridge/rollout/status.h"
#include "common/json.h"

namespace edgejobs::jobs {

// A `status` that a bridge wrote, listed or grouped, with or without its detail. Nothing for any other.
std::optional<rollout::JobStatus> ReadStatus(JsonView status);

// ReadStatus puts a default in place of what it cannot read, which is good enough to show. This says why no
// run may go on from what it has read, or nothing.
std::string FindDamage(JsonView status, const rollout::JobStatus& read, const rollout::JobSpec& spec);

}  // namespace edgejobs::jobs
