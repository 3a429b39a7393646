#pragma once

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

namespace edgejobs::api {

// A `status` that either of KubeEdge's engines wrote, with all its nodes.
JobStatus ReadKubeEdgeStatus(JsonView status);

// The same as that of a job with no run yet, which keeps only KubeEdge's successes.
JobStatus AdoptStatus(JsonView status);

}  // namespace edgejobs::api
