#pragma once

#include <string>

#include "edgecore/executors/update/change.h"
#include "edgecore/runner/effects.h"

// The actions of upgrades and config changes. They block, and must run one at a time. Each is safe to repeat
// after a crash at any point. Those of Check write only to the run's workspace.
namespace edgejobs::update {

// Check's first part: a verdict, or else the image that an upgrade goes on to pull.
struct Plan {
  Ending verdict;
  std::string image;
};
Plan PlanChange(const Node& node, const runner::Start& start, const std::stop_token& stop);

// Check's last part, once the image is there: compares its digest, and copies its files to the workspace.
runner::Verdict TakeFiles(const Node& node, const runner::Start& start, const std::string& image,
                          const std::stop_token& stop);

// BackUp, Upgrade, Update or RollBack.
Ending Perform(const Node& node, const runner::Start& start, const std::stop_token& stop);

}  // namespace edgejobs::update
