#pragma once

#include <functional>
#include <string>

#include "tests/support/jobs.h"

// Writing NodePlans and following them with kubectl. A wait that fails throws, and shows the last status.
namespace edgejobs::test {

// `spec` is YAML.
std::string PlanManifest(const std::string& name, std::string_view spec);

// These look only at a status that is of the plan's present spec, and return the one that ended the wait.
Json AwaitPlan(const Stack& stack, const std::string& name, std::string_view what,
               const std::function<bool(JsonView status)>& holds);
Json AwaitPlanPhase(const Stack& stack, const std::string& name, std::string_view phase);
// Until the plan is ready with this many nodes that match.
Json AwaitMatching(const Stack& stack, const std::string& name, int64_t nodes);

// The state of each node that differs, by its name.
StringMap DifferingNodes(JsonView status);

}  // namespace edgejobs::test
