#pragma once

#include <map>
#include <string_view>

#include "broker-bridge/api/job.h"
#include "broker-bridge/metrics/snapshot.h"

namespace edgejobs::metrics {

// Counts jobs and plans from what the watches show, for one term. What a job holds when it is first seen is
// no news, so neither a restart nor a new leader counts an ending twice.
class MetricsCollector {
 public:
  explicit MetricsCollector(Counters& counters) : counters_(counters) {}

  void OnJob(const api::JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job) { jobs_.erase(job); }

  JobCounts CountJobs() const;
  void OnPlan(const api::PlanSnapshot& snapshot);
  void OnPlanDeleted(const api::PlanRef& plan) { plans_.erase(plan); }
  PlanCounts CountPlans() const;

 private:
  struct Job {
    JobState state = JobState::kPending;
    int64_t run = 0;
    int64_t observed_generation = 0;
    Outcomes outcomes;
    protocol::Traffic traffic;
  };

  static Job Describe(const api::JobSnapshot& snapshot);
  void CountChanges(const Job& before, const Job& now, const api::JobSnapshot& snapshot);

  Counters& counters_;
  std::map<protocol::JobRef, Job> jobs_;
  std::map<api::PlanRef, PlanCounts::Plan> plans_;
};

}  // namespace edgejobs::metrics
