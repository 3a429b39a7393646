#pragma once

#include "edgecore/executors/update/self_swap.h"

// Upgrades of the target `definitions`, whose one folder holds drop-in files. The agent reads them when it
// starts.
namespace edgejobs::update {

// Refuses a staged folder with which the agent could not start, and puts the version in one that passes.
Result<> PrepareDefinitions(const Change& change, const std::string& version);

// Puts the new folder in place, or the old one back. It is done once an agent has started with that folder.
Result<SelfSwap> SwitchDefinitions(Change& change, bool new_tree);

}  // namespace edgejobs::update
