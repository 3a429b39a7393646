#pragma once

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// The status fields of KubeEdge's v1alpha1 engine. They are derived from ours, and never read back.
namespace edgejobs::api::v1alpha1 {

// The job's `state`: that of its rearmost unfinished node.
std::string_view StateOf(protocol::Kind kind, const JobStatus& status);

// Adds `event`, `action` and `time` to a job's status.
void AddJobRecord(const JobStatus& status, Json& object);

// Adds `state`, `event`, `action` and `time` to a node's entry.
void AddNodeRecord(protocol::Kind kind, const JobStatus& status, const NodeStatus& node, Json& entry);

// An item of a pre-pull's `status.status`, made from the node's entry in `nodeStatus`.
Json PrePullItem(const JobStatus& status, const NodeStatus& node, JsonView entry);

}  // namespace edgejobs::api::v1alpha1
