#pragma once

#include <optional>

#include "edgecore/doctor/device_checks.h"
#include "edgecore/host/options.h"

namespace edgejobs::doctor {

// The checks as made from outside the agent. It blocks, and gives nothing if a signal ends it.
//
// A second connection under the node's name would evict an agent's. So it connects only if none runs, and
// then only once, with no will and no presence, and it acts on no task.
std::optional<Findings> RunStandaloneChecks(const edgecore::AgentSettings& settings,
                                            std::optional<JoinFile> join,
                                            const std::function<bool()>& agent_runs);

}  // namespace edgejobs::doctor
