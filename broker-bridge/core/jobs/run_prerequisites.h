#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/run/run.h"

namespace edgejobs::core {

// What a run needs from outside before it can send a task: its registry credentials, the sources of its
// values, and its digests.
class RunPrerequisites {
 public:
  RunPrerequisites(Context& context, protocol::JobRef job) : context_(context), job_(std::move(job)) {}

  // Watches the Secrets and ConfigMaps while the run needs them. Fails once it is clear that they cannot be
  // used.
  Result<> WatchObjects(const StatusTracker& tracker);
  // Asks the registry, if the run lacks its digests and a request is due.
  void RequestDigests(const StatusTracker& tracker, const JobSpec& spec);
  // Call before the job is dropped.
  void Leave() { Watch({}); }

  // True if the run's tasks must be sent again, with these credentials.
  bool OnCredentials(const Result<>& credentials);
  // True if the run must act on this answer. False if it is out of date, or the request will be retried.
  bool OnDigests(const StatusTracker& tracker, const Policy& policy, int64_t run_number,
                 const Result<std::vector<std::string>>& digests);

  std::optional<BlockedReason> Missing(const StatusTracker& tracker) const;
  Instant NextWake() const { return resolution_ ? resolution_->ask_at : kNever; }

 private:
  struct Resolution {
    int64_t run = 0;
    Instant began;
    Instant ask_at;  // Never while a request is in flight.
    int failures = 0;
  };

  Result<> CheckSources(const StatusTracker& tracker) const;
  void Watch(const Work& work);

  Context& context_;
  const protocol::JobRef job_;
  std::string secret_;                   // The one being watched,
  std::vector<std::string> images_;      // and for which images.
  std::optional<Result<>> credentials_;  // Unset until the Secret has been read.
  bool needs_sources_ = false;
  std::optional<Resolution> resolution_;
};

}  // namespace edgejobs::core
