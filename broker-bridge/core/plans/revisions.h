#pragma once

#include <optional>
#include "broker-bridge/api/plan.h"
#include "broker-bridge/core/plans/lost_history.h"

// When a plan gets a new revision, and when it must wait because the cluster was restored.
namespace edgejobs::core {

// The plan's status if the plan can go on from it as it stands, with its last revision. Null if it is yet to
// be annotated, restored or revised.
const api::PlanStatus* SettledStatus(const api::PlanSnapshot& plan, const LostHistory& lost);

// The status that follows from the plan's spec and from what nodes have reported. What a status only shows
// stays as it was. `new_epoch` is for a plan that has none.
api::PlanStatus Revise(const api::PlanSnapshot& plan, const LostHistory& lost, int64_t new_epoch,
                       bool has_config_job, Context& context);

// Whether the two agree on all that a plan goes on from.
bool HaveSameRecord(const api::PlanStatus& one, const api::PlanStatus& other);

}  // namespace edgejobs::core
