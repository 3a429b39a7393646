#pragma once

#include "broker-bridge/cli/plans/edit_plan.h"

// The edits of `pause`, `resume`, `retry` and `undo` for a plan.
namespace edgejobs::cli {

// Each of these is a PlanEditor.
Result<PlanEdit> PausePlan(const api::PlanSnapshot& plan, kube::BlockingClient& client);
Result<PlanEdit> ResumePlan(const api::PlanSnapshot& plan, kube::BlockingClient& client);
Result<PlanEdit> RetryPlan(const api::PlanSnapshot& plan, kube::BlockingClient& client);

// Goes back to the revision `number`. Zero takes the latest that has other content than the spec, and prefers
// one that rolled out.
Result<PlanEdit> UndoPlan(const api::PlanSnapshot& plan, int64_t number);

// The config keys that an edit takes out of a spec. Nodes keep their values.
std::vector<std::string> KeysLeftBehind(JsonView before, JsonView after);

}  // namespace edgejobs::cli
