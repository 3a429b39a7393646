#include "broker-bridge/core/plans/plan_jobs.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

constexpr Duration kJobRequestGap = 3s;
// The watch of jobs can be ahead of that of plans, and a restore can bring a job before its plan.
constexpr Duration kUnknownRevisionWait = 1min;

std::string StopReasonOf(const JobStatus& status) {
  if (status.phase == JobPhase::kInProgress) return "";
  if (status.cancelled) return "it was cancelled";
  return status.run == 0 || status.restored ? status.reason : status.stop_reason;
}

}  // namespace

void PlanJobs::OnJob(const JobSnapshot& snapshot) {
  const Policy& policy = snapshot.spec.policy;
  const auto [entry, is_new] = jobs_.try_emplace(snapshot.ref, Seen{.seen_at = context_.now.instant});
  Seen& seen = entry->second;
  if (is_new || seen.settings != policy.plan_settings || seen.cancelled != policy.cancelled)
    quiet_until_.erase(snapshot.ref.name);
  const std::optional<JobStatus>& status = snapshot.status;
  seen = {.ref = snapshot.ref,
          .revision = *policy.plan,
          .resource_version = snapshot.resource_version,
          .settings = policy.plan_settings,
          .confirmation = policy.confirmation,
          .cancelled = policy.cancelled,
          .has_ended = status && status->phase != JobPhase::kInProgress,
          .stop_reason = status ? StopReasonOf(*status) : "",
          .retry = status ? status->retry : policy.retry,
          .seen_at = seen.seen_at};
  // A job that had ended does not show its cancellation in its status.
  if (seen.cancelled && seen.has_ended) {
    if (seen.stop_reason.empty()) seen.stop_reason = "it was cancelled";
    seen.retry = std::max(seen.retry, policy.retry);
  }
}

void PlanJobs::OnJobDeleted(const protocol::JobRef& job) {
  if (jobs_.erase(job) > 0) quiet_until_.erase(job.name);
}

const PlanJobs::Seen* PlanJobs::Find(const protocol::PlanRevision& revision, protocol::Kind kind) const {
  const std::string name = api::PlanJobName(revision, kind);
  const auto found = jobs_.lower_bound({kind, name, ""});
  const bool exists = found != jobs_.end() && found->first.name == name && found->second.revision == revision;
  return exists ? &found->second : nullptr;
}

bool PlanJobs::MayAsk(const std::string& job_name, Instant not_before) {
  const Instant now = context_.now.instant;
  std::erase_if(quiet_until_, [&](const auto& entry) { return entry.second <= now; });
  if (const auto quiet = quiet_until_.find(job_name); quiet != quiet_until_.end())
    not_before = std::max(not_before, quiet->second);
  const bool may = now >= not_before;
  if (may) not_before = quiet_until_[job_name] = now + kJobRequestGap;
  due_at_ = std::min(due_at_, not_before);
  return may;
}

std::optional<Effect> PlanJobs::CancelOthers(const std::optional<protocol::PlanRevision>& current,
                                             const std::optional<protocol::PlanRevision>& latest) {
  for (const auto& [ref, job] : jobs_) {
    if (job.cancelled || (current && Find(*current, ref.kind) == &job)) continue;
    const bool is_known = latest && job.revision.Rank() <= latest->Rank();
    if (MayAsk(ref.name, is_known ? Instant() : job.seen_at + kUnknownRevisionWait))
      return CancelPlanJob{{plan_}, ref};
  }
  return std::nullopt;
}

std::optional<Effect> PlanJobs::Update(const Seen& job, Json spec) {
  if (job.settings == spec["plan"]["settings"].String()) return std::nullopt;
  // Only a retry of the plan takes back an operator's cancellation.
  if (job.cancelled && spec["rollout"]["retry"].Integer() <= job.retry) return std::nullopt;
  if (!MayAsk(job.ref.name)) return std::nullopt;
  if (const auto& [run, all, nodes] = job.confirmation; all || !nodes.empty()) {
    spec.Set(
        "confirmation",
        Json::Object({{"run", run}, {"all", all}, {"nodeNames", std::vector(nodes.begin(), nodes.end())}}));
  }
  return ReplacePlanJobSpec{{plan_}, job.ref, std::move(spec)};
}

std::optional<Effect> PlanJobs::Create(const api::PlanSnapshot& plan, const protocol::PlanRevision& revision,
                                       protocol::Kind kind, Json spec) {
  const api::PlanJob job{kind, api::PlanJobName(revision, kind)};
  if (!MayAsk(job.name)) return std::nullopt;
  // The job must match --job-selector as its plan does. Any other label could make a tool such as Argo CD
  // take the job for its own.
  Labels labels;
  for (const Selector::Requirement& requirement : context_.settings.job_selector.requirements) {
    if (const auto label = plan.labels.find(requirement.key); label != plan.labels.end())
      labels.insert(*label);
  }
  return CreatePlanJob{{plan_}, kind, NewPlanJob(plan.ref, job, std::move(labels), std::move(spec))};
}

void PlanJobs::Delete(const Seen& job, std::string_view reason) {
  if (MayAsk(job.ref.name)) context_.Emit(DeleteJob{job.ref, job.resource_version, reason});
}

void PlanJobs::DeleteOlderThan(const protocol::PlanRevision& oldest) {
  for (const auto& [ref, job] : jobs_) {
    if (job.has_ended && job.revision.Rank() < oldest.Rank())
      Delete(job, "its plan no longer keeps its revision");
  }
}

}  // namespace edgejobs::core
