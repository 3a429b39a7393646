#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/cli/dashboard/fleet.h"
#include "broker-bridge/cli/views/plan_view.h"

namespace edgejobs::cli::dashboard {

// A job or a plan, with each of its nodes. It refers to the fleet, and ends before that changes.
struct Rollout {
  struct Cell {
    std::string_view name;
    const EdgeNodeView* node = nullptr;  // Null if it is not enrolled.
    std::string_view state;              // As the job's or the plan's counts name it.
    bool is_at_work = false;
  };

  struct Part {
    std::string id;
    std::shared_ptr<const UnpackedJob> job;
  };

  // Null if it has no such node.
  const Cell* Find(std::string_view name) const;

  std::optional<PlanView> plan;
  api::Policy policy;
  std::vector<Part> parts;  // The job itself, or those of the plan's revision.
  Part current;  // The first of those that has not completed, or else the last. Empty if there is none.
  std::vector<Cell> cells;  // By name.
};

// `id` is KIND/NAME.
Result<Rollout> FindRollout(Fleet& fleet, const std::string& id);

}  // namespace edgejobs::cli::dashboard
