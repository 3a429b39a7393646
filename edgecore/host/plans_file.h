#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/protocol/plan_revision.h"

// plans.json in the state directory: the latest revision of each plan that the node has heard of.
namespace edgejobs::edgecore {

// A file that cannot be used is logged, and reads as empty.
std::vector<protocol::PlanRevision> LoadPlans(const std::string& state_directory);
// It leaves the file of a newer release alone, and fails.
Result<> SavePlans(const std::string& state_directory, const std::vector<protocol::PlanRevision>& plans);

}  // namespace edgejobs::edgecore
