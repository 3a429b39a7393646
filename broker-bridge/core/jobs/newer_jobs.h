#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/core/run/status_tracker.h"

// A continuous upgrade or config change must not undo a newer one on a node that comes late.
namespace edgejobs::core {

using Fields = std::set<std::string>;

// What a task sets on its target: a config change's fields, or an upgrade's "version".
Fields FieldsSetBy(const protocol::TaskSpec& task);

// Those of the task's fields that the node has lost to newer jobs.
Fields FieldsLost(const Superseded& superseded, const std::string& node, const protocol::TaskSpec& task);

// Knows of every upgrade and config change that has succeeded on a node, in memory or not. A continuous job
// copies what concerns it into its own status, which outlasts the newer job.
class NewerJobs {
 public:
  // The order of a job that gets its first status now. Creation times alone are whole seconds.
  int64_t NextOrder(WallTime created);

  // `task` is the spec's, which has all of the job's fields.
  void Note(const protocol::JobRef& job, const protocol::TaskSpec& task, const StatusTracker& tracker);
  // A deleted job still counts until Purge, so that continuous jobs get to see it.
  void OnDeleted(const protocol::JobRef& job) { deleted_.push_back(job); }
  void Purge();

  // Rises whenever a job has superseded more.
  uint64_t Changes() const { return changes_; }

  // The status's `superseded`, with what has been noted since Changes() was `seen`.
  Superseded Extend(protocol::Kind kind, const protocol::TaskSpec& task, const JobStatus& status,
                    uint64_t seen) const;

 private:
  struct Success {
    int64_t order = 0;
    int64_t run = 0;
    std::string target;
    Fields fields;
    std::string node_hashes;  // One after the other, since a job can have 100,000.
    uint64_t change = 0;
  };

  std::map<protocol::JobRef, Success> jobs_;
  std::vector<protocol::JobRef> deleted_;
  int64_t highest_order_ = 0;
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
