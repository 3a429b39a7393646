#pragma once

#include <span>
#include <vector>

#include "broker-bridge/core/api_types.h"
#include "common/base/random.h"

namespace edgejobs::core {

// A restore from a backup may bring a job and its sets in either order. Each waits this long for the other.
inline constexpr Duration kRestoreWait = 10min;

// Shares the names of a job's nodes out between NodeSets. Where one of this job's sets in `earlier` holds the
// very same names it serves again, so that a run for a few late nodes writes only the last set.
std::vector<api::NodeSetRef> PlanNodeSets(const protocol::JobRef& job, std::span<const NodeStatus> nodes,
                                          const JobStatus& earlier, size_t nodes_per_set, Random& random);

}  // namespace edgejobs::core
