#pragma once

#include <string>
#include <vector>

#include "broker-bridge/api/plan.h"

// What `status`, `watch` and `history` know about a plan. Its texts come unfiltered from the cluster and from
// devices, so whoever shows them must make them printable.
namespace edgejobs::cli {

// Nodes that differ from the plan in the same way.
struct PlanNodeGroup {
  api::PlanNodeState state = api::PlanNodeState::kUpdating;
  std::string reason;
  std::vector<std::string> names;
};

struct PlanView {
  // The status's phase, or "Pending" until the bridge has acted on the latest spec.
  std::string_view PhaseName() const { return up_to_date ? api::kPlanPhases.Of(status.phase) : "Pending"; }
  bool IsReady() const { return up_to_date && status.phase == api::PlanPhase::kReady; }
  // Whether it is not ready, and will do no more by itself. A pause does not count.
  bool HasFailed() const;
  // Zero before the first.
  int64_t Revision() const { return status.revisions.empty() ? 0 : status.revisions.back().number; }

  api::PlanRef plan;
  WallTime created;
  bool up_to_date = false;         // The status is this object's own, and reflects its latest spec.
  bool is_quietly_paused = false;  // Its phase does not say so, since no node is held back yet.
  api::PlanStatus status;
  std::string content;  // What the spec asks for, in words.
  std::string reason;
  std::vector<std::string> notes;
  std::vector<PlanNodeGroup> groups;  // Of the nodes that the status lists, with those in trouble first.
};

PlanView ViewOfPlan(JsonView plan);

// "current, undo to 1, rolled out".
std::string DescribeRevision(const api::Revision& revision, bool is_current);
Json ContentOf(const api::Revision& revision);
// "till v2.0.0; theme in the config of till", for a spec or a revision. It leaves out values, as secrets.
std::string DescribeContent(JsonView content);

}  // namespace edgejobs::cli
