#pragma once

#include <string>

#include "broker-bridge/api/status.h"

namespace edgejobs::api {

inline constexpr size_t kListedNodesMax = 1000;

struct StatusLayout {
  size_t listed_nodes_max = kListedNodesMax;  // A larger job is grouped.
  size_t bytes_max = 0;
  protocol::Kind kind = protocol::Kind::kImagePrePull;
  bool v1alpha1 = false;  // Adds all fields of KubeEdge's v1alpha1 engine, not only the job's `state`.
};

// A job's `status` as JSON text. It lists every node if it can; otherwise it groups them, and sheds detail
// until it fits. It never sheds what a run resumes from.
std::string WriteStatus(const JobStatus& status, const StatusLayout& layout);

}  // namespace edgejobs::api
