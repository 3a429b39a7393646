#pragma once

#include <functional>
#include <optional>
#include <string>

#include "broker-bridge/api/plan.h"
#include "broker-bridge/cli/jobs/wait_flags.h"

// The one way in which commands change a plan that exists.
namespace edgejobs::cli {

struct PlanEdit {
  Json spec;         // The whole spec, as it should be.
  std::string done;  // Such as "paused".
  // The revision for api::kUndoAnnotation. Zero removes the annotation, and none leaves it alone.
  std::optional<int64_t> undo_to;
};

// Gives the edit for the plan as it is now, or the reason to refuse. It is called again after a conflict.
using PlanEditor =
    std::function<Result<PlanEdit>(const api::PlanSnapshot& plan, kube::BlockingClient& client)>;

// Makes the edit in one write that is fenced by what the editor saw, and reports it as `wait_flags` say. A
// dry run shows the plan as it would be.
Result<> EditPlan(const SharedOptions& shared, kube::BlockingClient& client, std::string_view argument,
                  const PlanEditor& editor, const WaitFlags& wait_flags);

Json PlanManifest(const std::string& name, const Json& spec);

}  // namespace edgejobs::cli
