#pragma once

#include <string>
#include <vector>

#include "edgecore/runner/run_table.h"

namespace edgejobs::doctor {

enum class AgentState { kRunning, kStopped };

// The runs that are open, unfinished ones first, and then the latest closed ones of the journal, newest
// first.
std::vector<protocol::RunSummary> ListRuns(const runner::RunTable& table, const std::string& state_directory,
                                           AgentState agent);

}  // namespace edgejobs::doctor
