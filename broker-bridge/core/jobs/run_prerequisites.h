#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/run/run.h"

namespace edgejobs::core {

// What a run needs from outside before it can send a task: its registry credentials and its digests. If
// either cannot be had, the run stops and says why.
class RunPrerequisites {
 public:
  RunPrerequisites(Context& context, protocol::JobRef job) : context_(context), job_(std::move(job)) {}

  void Advance(Run& run, const JobSpec& spec);
  // Call before the job is dropped.
  void Leave() { Watch({}); }

  void OnCredentials(Run& run, const Result<>& credentials);
  void OnDigests(Run& run, const Policy& policy, int64_t run_number,
                 const Result<std::vector<std::string>>& digests);

  // What the run is waiting for, or nothing.
  std::string_view Missing(const Run& run) const;
  Instant NextWake() const { return resolution_ ? resolution_->ask_at : kNever; }

 private:
  struct Resolution {
    int64_t run = 0;
    Instant began;
    Instant ask_at;  // Never while a request is in flight.
    int failures = 0;
  };

  void Watch(const Work& work);
  void Resolve(Run& run, const JobSpec& spec);

  Context& context_;
  const protocol::JobRef job_;
  std::string secret_;                   // The one being watched,
  std::vector<std::string> images_;      // and for which images.
  std::optional<Result<>> credentials_;  // Unset until the Secret has been read.
  std::optional<Resolution> resolution_;
};

}  // namespace edgejobs::core
