#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// A job's status, to and from the JSON that the API server stores.
namespace edgejobs::api {

inline constexpr size_t kListedNodesMax = 1000;

struct StatusLayout {
  size_t listed_nodes_max = kListedNodesMax;  // A larger job is grouped.
  size_t bytes_max = 0;
  protocol::Kind kind = protocol::Kind::kImagePrePull;
  bool v1alpha1 = false;  // Adds all fields of KubeEdge's v1alpha1 engine, not only the job's `state`.
};

// A job's `status` as JSON text. It lists every node if it can; otherwise it groups them, or packs them if it
// has NodeSets, and sheds detail until it fits. It never sheds what a run resumes from.
std::string WriteStatus(const JobStatus& status, const StatusLayout& layout);

// What the node's name takes in a stored list of names.
size_t StoredNameBytes(const NodeStatus& node);

// A `status` that a bridge wrote, listed or grouped, with or without its detail. Nothing for any other.
// Of a packed one it has only the nodes that are listed in full.
std::optional<JobStatus> ReadStatus(JsonView status);

// ReadStatus puts a default in place of what it cannot read, which is good enough to show. This says why no
// run may go on from what it has read, or nothing.
std::string FindDamage(JsonView status, const JobStatus& read, const JobSpec& spec);

}  // namespace edgejobs::api
