#pragma once

#include <set>
#include <stop_token>
#include <string>

#include "edgecore/executors/update/change.h"
#include "edgecore/runner/effects.h"

// The actions of upgrades and config changes. They block, and must run one at a time. Each is safe to repeat
// after a crash at any point. Those of Check write only to the run's workspace, and beside each folder.
namespace edgejobs::update {

// Check's first part: a verdict, or else the image that an upgrade goes on to pull.
struct Plan {
  StepResult verdict;
  std::string image;
  // Set if it needs a signature, and empty unless the job names one.
  std::optional<std::string> signed_digest;
};
Plan PlanChange(const DeviceContext& device, const runner::Start& start, const std::stop_token& stop);

// Check's last part, once the image is there: compares its digest, and copies its files to the workspace.
runner::Verdict TakeFiles(const DeviceContext& device, const runner::Start& start, const std::string& image,
                          const std::stop_token& stop);

// BackUp, Upgrade, Update or RollBack.
StepResult Perform(const DeviceContext& device, const runner::Start& start, const std::stop_token& stop);

// Removes the workspaces of all runs but `unfinished`, and prunes backups. A change that was left midway,
// because the journal was lost, is rolled back first. It blocks, and must not run beside a step.
void CleanUpWorkspaces(const DeviceContext& device, const std::set<std::string>& unfinished,
                       const std::stop_token& stop);

}  // namespace edgejobs::update
