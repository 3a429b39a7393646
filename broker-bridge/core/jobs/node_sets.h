#pragma once

#include <span>
#include <vector>

#include "broker-bridge/core/api_types.h"
#include "common/base/random.h"

namespace edgejobs::core {

// Shares the names of a job's nodes out between NodeSets. Where one of this job's sets in `earlier` holds the
// very same names it serves again, so that a run for a few late nodes writes only the last set.
std::vector<api::NodeSetRef> PlanNodeSets(const protocol::JobRef& job, std::span<const NodeStatus> nodes,
                                          const JobStatus& earlier, size_t nodes_per_set, Random& random);

}  // namespace edgejobs::core
