#pragma once

#include <set>
#include <stop_token>
#include <string>

#include "edgecore/executors/update/change.h"

namespace edgejobs::update {

// Clears away the workspaces of all runs but `unfinished`, and prunes backups. A change that was left midway,
// because the journal was lost, is rolled back first. It blocks, and must not run beside a step.
void Sweep(const Node& node, const std::set<std::string>& unfinished, const std::stop_token& stop);

}  // namespace edgejobs::update
