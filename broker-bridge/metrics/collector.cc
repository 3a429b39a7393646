#include "broker-bridge/metrics/collector.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"

namespace edgejobs::metrics {
namespace {

using api::ReasonCode;

bool IsFinal(JobState state) { return state == JobState::kCompleted || state == JobState::kFailure; }

JobState StateOf(const api::JobSnapshot& snapshot) {
  if (snapshot.begun_by_kubeedge) return JobState::kBegunByKubeEdge;
  // A status without a write id is KubeEdge's, of a job that is about to be adopted.
  if (!snapshot.status || snapshot.status->write_id.empty()) return JobState::kPending;
  if (snapshot.status->phase == api::JobPhase::kCompleted) return JobState::kCompleted;
  if (snapshot.status->phase == api::JobPhase::kFailure) return JobState::kFailure;
  return snapshot.status->pause || snapshot.spec.policy.paused ? JobState::kPaused : JobState::kInProgress;
}

}  // namespace

MetricsCollector::Job MetricsCollector::Describe(const api::JobSnapshot& snapshot) {
  Job job{StateOf(snapshot)};
  if (!snapshot.status) return job;
  job.run = snapshot.status->run;
  job.observed_generation = snapshot.status->observed_generation;
  job.traffic = snapshot.status->ended_nodes_traffic;
  const auto count = [&](const api::NodeStatus& node, size_t nodes) {
    if (node.HasEnded())
      job.outcomes[node.CountsAsSucceeded() ? ReasonCode::kNone : node.reason_code] += nodes;
  };
  if (snapshot.packed) {
    for (const api::PackedNodes::State& state : snapshot.packed->states) count(state.node, state.count);
  } else {
    for (const api::NodeStatus& node : snapshot.status->nodes) count(node, 1);
  }
  return job;
}

void MetricsCollector::OnJob(const api::JobSnapshot& snapshot) {
  const Job now = Describe(snapshot);
  const auto [entry, first_seen] = jobs_.try_emplace(snapshot.ref, now);
  // What a restored job shows happened before the backup.
  if (!first_seen && now.state != JobState::kPending && snapshot.status && !IsRestored(snapshot))
    CountChanges(entry->second, now, snapshot);
  entry->second = now;
}

void MetricsCollector::CountChanges(const Job& before, const Job& now, const api::JobSnapshot& snapshot) {
  JobCounters& counters = counters_.jobs[snapshot.ref.kind];
  const bool new_run = now.run != before.run;
  // A run that an edit began keeps at most the successes. One that late nodes began keeps the failures too.
  const bool failures_are_new = new_run && now.observed_generation != before.observed_generation;
  for (size_t index = 0; index < api::kReasonCodeCount; ++index) {
    const auto reason_code = static_cast<ReasonCode>(index);
    const uint64_t known =
        failures_are_new && reason_code != ReasonCode::kNone ? 0 : before.outcomes[reason_code];
    counters.outcomes[reason_code] += now.outcomes[reason_code] - std::min(known, now.outcomes[reason_code]);
  }

  // A run for other content counts from zero again.
  const bool is_anew = now.traffic.registry_bytes < before.traffic.registry_bytes;
  for (const auto bytes :
       {&protocol::Traffic::registry_bytes, &protocol::Traffic::peer_bytes, &protocol::Traffic::saved_bytes})
    counters.traffic.*bytes +=
        std::max<int64_t>(0, now.traffic.*bytes - (is_anew ? 0 : before.traffic.*bytes));
  if (!IsFinal(now.state) || (IsFinal(before.state) && !new_run)) return;
  ++(now.state == JobState::kCompleted ? counters.completed : counters.failed);
  const api::JobStatus& status = *snapshot.status;
  // A job that was refused never ran.
  if (status.run > 0 && status.completion_time)
    counters.duration.Add(std::max(0ms, *status.completion_time - status.start_time));
}

JobCounts MetricsCollector::CountJobs() const {
  JobCounts counts;
  for (const auto& [ref, job] : jobs_) ++counts[ref.kind][job.state];
  return counts;
}

void MetricsCollector::OnPlan(const api::PlanSnapshot& snapshot) {
  const api::PlanStatus none;
  const api::PlanStatus& status = snapshot.status ? *snapshot.status : none;
  plans_[snapshot.ref] = {snapshot.ref.name, status.phase, status.counts};
}

PlanCounts MetricsCollector::CountPlans() const {
  PlanCounts counts;
  for (const auto& [ref, plan] : plans_) {
    ++counts.by_phase[plan.phase];
    if (counts.first.size() < PlanCounts::kNamedMax) counts.first.push_back(plan);
  }
  return counts;
}

}  // namespace edgejobs::metrics
