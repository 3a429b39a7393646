#include "broker-bridge/core/plans/plan_controller.h"

#include <algorithm>

namespace edgejobs::core {

Plan& PlanController::Named(const std::string& name) {
  return plans_.try_emplace(name, surroundings_, name).first->second;
}

void PlanController::OnPlan(api::PlanSnapshot snapshot) {
  Plan& plan = Named(snapshot.ref.name);
  plan.OnSeen(std::move(snapshot));
}

void PlanController::OnPlanDeleted(const api::PlanRef& plan) { Named(plan.name).OnDeleted(plan.uid); }

void PlanController::OnJob(const JobSnapshot& snapshot) {
  const std::optional<protocol::PlanRevision>& revision = snapshot.spec.policy.plan;
  const auto known = plan_of_job_.find(snapshot.ref);
  const bool is_planned = revision && !snapshot.deleting;
  if (known != plan_of_job_.end() && (!is_planned || known->second != revision->plan))
    OnJobDeleted(snapshot.ref);
  if (!is_planned) return;
  plan_of_job_[snapshot.ref] = revision->plan;
  Named(revision->plan).OnJob(snapshot);
}

void PlanController::OnJobDeleted(const protocol::JobRef& job) {
  if (const auto known = plan_of_job_.extract(job)) Named(known.mapped()).OnJobDeleted(job);
}

void PlanController::Interrupt() {
  surroundings_.interrupted_at = surroundings_.context.now.instant;
  for (auto& [name, plan] : plans_) plan.Interrupt();
}

void PlanController::Advance() {
  for (auto& [name, plan] : plans_) plan.Advance();
  std::erase_if(plans_, [](const auto& entry) { return entry.second.IsGone(); });
}

Instant PlanController::NextWake() const {
  Instant wake = kNever;
  for (const auto& [name, plan] : plans_) wake = std::min(wake, plan.NextWake());
  return wake;
}

}  // namespace edgejobs::core
