#pragma once

#include <string>
#include <vector>

#include "broker-bridge/core/effects.h"

// What a plan tells people: its phase, its reason and its Events.
namespace edgejobs::core {

// What the counts of a status do not say.
struct PlanSituation {
  bool has_heard_nodes = true;  // Since the bridge last connected.
  bool has_broker = true;
  std::string pause;  // The reason of a job that has paused itself.
  std::string wait;   // What a job, or the start of one, waits for.
};

// Sets the phase, the reason and the times of the conditions. The rest of `status` must be up to date.
void Summarize(const api::PlanSnapshot& plan, const PlanSituation& situation, WallTime now,
               api::PlanStatus& status);

// The turning points between the plan's stored status and this one.
std::vector<RecordEvent> PlanEvents(const api::PlanSnapshot& plan, const api::PlanStatus& status);

}  // namespace edgejobs::core
