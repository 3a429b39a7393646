#pragma once

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// The statuses of KubeEdge's own engines: reading them, and writing the fields that their clients expect.
namespace edgejobs::api {

// A `status` that either of KubeEdge's engines wrote, with all its nodes.
JobStatus ReadKubeEdgeStatus(JsonView status);

// Turns such a status into that of a job with no run yet. Only KubeEdge's successes are kept.
JobStatus AdoptStatus(JsonView status);

// The fields of the v1alpha1 engine are derived from ours, and never read back.

// The job's `state`: that of the unfinished node that is furthest behind.
std::string_view V1alpha1State(protocol::Kind kind, const JobStatus& status);

// Adds `event`, `action` and `time` to a job's status.
void AddV1alpha1JobFields(const JobStatus& status, Json& object);

// Adds `state`, `event`, `action` and `time` to a node's entry.
void AddV1alpha1NodeFields(protocol::Kind kind, const JobStatus& status, const NodeStatus& node, Json& entry);

// An item of a pre-pull's `status.status`, made from the node's entry in `nodeStatus`.
Json V1alpha1PrePullItem(const JobStatus& status, const NodeStatus& node, JsonView entry);

}  // namespace edgejobs::api
