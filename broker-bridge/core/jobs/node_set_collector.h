#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// Deletes the NodeSets that no status refers to, or ever will. The watches only prompt it: it goes by a read
// of the job that began after the set was seen.
//
// A set is made before its status, for the very next write. So once the job has had another write that does
// not refer to the set, the fence keeps out any that would.
class NodeSetCollector {
 public:
  explicit NodeSetCollector(Context& context) : context_(context) {}

  // From the watches.
  void OnNodeSet(api::NodeSetInfo info);
  void OnNodeSetDeleted(const std::string& name) { sets_.erase(name); }
  void OnJob(const JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job);

  void Advance();
  void OnRead(const ReadJob& read, const Result<JobSnapshot>& snapshot);
  Instant NextWake() const { return asked_ ? kNever : check_at_.Earliest(); }

 private:
  struct Set {
    api::NodeSetInfo info;
    Instant awaits_job_until;
  };

  // `job` has the name of the set's job, and is null if there is none.
  bool IsUnused(const Set& set, const JobSnapshot* job) const;
  void CheckBy(const protocol::JobRef& job, Instant time);

  Context& context_;
  std::map<std::string, Set> sets_;
  Schedule<protocol::JobRef> check_at_;
  std::optional<std::vector<Set>> asked_;  // Those that the read in flight is about.
};

}  // namespace edgejobs::core
