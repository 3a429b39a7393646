#pragma once

#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/views/watch.h"

namespace edgejobs::cli {

// The flags that say what a command does after it has written a job: how it reports that, and whether it
// follows the job.
class WaitFlags {
 public:
  enum class Waits { kNever, kIfAsked, kByDefault };

  // Declares `-o`, and unless it never waits, `--wait` and `--timeout`.
  void Declare(CommandLine& line, Waits waits);

  // `done` is such as "created".
  Result<> Report(const SharedOptions& shared, const FoundJob& job, std::string_view done) const;

  // For a dry run, which has no job to follow.
  void DisableWait() { no_wait_ = true; }

  const Output& OutputFormat() const { return follow_.output; }

 private:
  bool WillWait() const { return wait_ && !no_wait_; }

  FollowOptions follow_;
  bool wait_ = false;
  bool no_wait_ = false;
};

// "imageprepulljob.operations.kubeedge.io/NAME"
std::string QualifiedName(const FoundJob& job);

}  // namespace edgejobs::cli
