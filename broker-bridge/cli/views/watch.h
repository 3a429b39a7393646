#pragma once

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/output.h"

// `watch`, and the same following of a job or a plan for the commands that create or edit one.
namespace edgejobs::cli {

struct FollowOptions {
  // Declares `-o` and `--timeout`.
  void Declare(CommandLine& line);

  Output output;
  Duration timeout{};  // Zero for none.
};

// Shows the job on standard output until it has ended on its latest spec. Fails if the job fails or is
// deleted, and with kUnavailable once the timeout has passed. No change since `job` was read is missed.
// SIGINT and SIGTERM end the program, once it has said that the job keeps running.
Result<> Follow(const SharedOptions& shared, const FoundJob& job, const FollowOptions& options);

// The same for a plan. It succeeds once the plan is Ready, and fails once it is Stopped, Degraded, Restored
// or Invalid.
Result<> Follow(const SharedOptions& shared, const FoundPlan& plan, const FollowOptions& options);

}  // namespace edgejobs::cli
