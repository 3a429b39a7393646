#pragma once

#include <map>

#include "broker-bridge/core/effects.h"

namespace edgejobs::core {

// Which jobs are this bridge's under --job-selector. The API server filters the watches, so to the engine a
// job that stops matching is deleted. But such a job can come back, which no deleted one does. So each
// unbroken time that the watch shows a job has a number, its epoch, and an answer to a request of another
// epoch is no news.
class JobSelector {
 public:
  // With an empty selector every job is ours, always, and nothing is kept here.
  explicit JobSelector(const Selector& selector) : selector_(selector) {}

  // From the watches.
  void OnJob(const protocol::JobRef& job) {
    if (IsSet() && !epochs_.contains(job)) epochs_[job] = ++last_epoch_;
  }
  void OnJobDeleted(const protocol::JobRef& job) { epochs_.erase(job); }

  // Zero while the watch does not show the job.
  uint64_t EpochOf(const protocol::JobRef& job) const {
    if (!IsSet()) return 1;
    const auto found = epochs_.find(job);
    return found == epochs_.end() ? 0 : found->second;
  }
  bool Has(const protocol::JobRef& job) const { return EpochOf(job) != 0; }
  bool IsCurrent(const JobRequest& request) const { return request.epoch == EpochOf(request.job); }

  // Judges the labels that a read found. Fails with kNotFound if the job is not ours, and with kUnavailable
  // until the watch and a read agree.
  Result<> Check(const JobRequest& read, const Labels& labels) const {
    const bool matches = selector_.Matches(labels);
    if (!IsCurrent(read) || matches != Has(read.job))
      return Fail(ErrorKind::kUnavailable, "the job's labels have just changed");
    if (!matches) return Fail(ErrorKind::kNotFound, "the job does not match --job-selector");
    return {};
  }

 private:
  bool IsSet() const { return !selector_.requirements.empty(); }

  const Selector& selector_;
  std::map<protocol::JobRef, uint64_t> epochs_;
  uint64_t last_epoch_ = 0;
};

}  // namespace edgejobs::core
