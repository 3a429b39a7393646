#pragma once

#include <optional>

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

namespace edgejobs::api {

// A `status` that a bridge wrote, listed or grouped, with or without its detail. Nothing for any other.
std::optional<JobStatus> ReadStatus(JsonView status);

// ReadStatus puts a default in place of what it cannot read, which is good enough to show. This says why no
// run may go on from what it has read, or nothing.
std::string FindDamage(JsonView status, const JobStatus& read, const JobSpec& spec);

}  // namespace edgejobs::api
