#pragma once

#include <string>

#include "common/base/result.h"
#include "edgecore/runner/memory.h"

// plans.json in the state directory: the latest revision of each plan that the node has heard of, and the
// last job that changed a target.
namespace edgejobs::edgecore {

// A file that cannot be used is logged, and reads as empty.
runner::PlanMemory LoadPlans(const std::string& state_directory);
// It leaves the file of a newer release alone, and fails.
Result<> SavePlans(const std::string& state_directory, const runner::PlanMemory& plans);

}  // namespace edgejobs::edgecore
