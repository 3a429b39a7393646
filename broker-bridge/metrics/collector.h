#pragma once

#include <map>
#include <string_view>
#include <unordered_map>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/core/effects.h"
#include "broker-bridge/metrics/snapshot.h"

namespace edgejobs::metrics {

// Counts jobs and nodes from what the watches show, for one term. What a job holds when it is first seen is
// no news, so neither a restart nor a new leader counts an ending twice.
class MetricsCollector {
 public:
  explicit MetricsCollector(Counters& counters) : counters_(counters) {}

  void OnJob(const api::JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job) { jobs_.erase(job); }
  void OnDevice(std::string_view name, const api::EdgeNodeStatus& status);
  void OnDeviceDeleted(std::string_view name);

  Inventory Take() const;

 private:
  struct Job {
    JobState state = JobState::kPending;
    int64_t run = 0;
    int64_t observed_generation = 0;
    Outcomes outcomes;
  };

  struct Device {
    bool online = false;
    WallTime expiry = WallTime::max();
  };

  static Job Describe(const api::JobSnapshot& snapshot);
  void CountNews(const Job& before, const Job& now, const api::JobSnapshot& snapshot);

  Counters& counters_;
  std::map<protocol::JobRef, Job> jobs_;
  std::unordered_map<size_t, Device> devices_;  // By a hash of the name, which saves a copy of every name.
};

}  // namespace edgejobs::metrics
