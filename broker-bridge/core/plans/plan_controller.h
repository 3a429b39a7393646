#pragma once

#include <map>
#include <string>

#include "broker-bridge/core/plans/plan.h"

namespace edgejobs::core {

// All plans. It hands each event to the one that it concerns.
class PlanController {
 public:
  PlanController(Context& context, Nodes& nodes, Plan::FindJob find_job)
      : surroundings_{context, nodes, std::move(find_job)} {}

  // From the watches.
  void OnPlan(api::PlanSnapshot snapshot);
  void OnPlanDeleted(const api::PlanRef& plan);
  void OnJob(const JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job);

  void OnWritten(const PlanRequest& request, const Result<>& written) {
    plans_.at(request.plan).OnWritten(written);
  }
  void Interrupt();

  void Advance();
  Instant NextWake() const;

 private:
  Plan& Named(const std::string& name);

  Plan::Surroundings surroundings_;
  std::map<std::string, Plan> plans_;
  std::map<protocol::JobRef, std::string> plan_of_job_;
};

}  // namespace edgejobs::core
