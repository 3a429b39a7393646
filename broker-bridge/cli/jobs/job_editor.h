#pragma once

#include <functional>
#include <string>

#include "broker-bridge/api/job.h"
#include "broker-bridge/cli/jobs/commands.h"
#include "broker-bridge/cli/jobs/wait_flags.h"

namespace edgejobs::cli {

struct Edit {
  Json spec;         // A merge patch.
  std::string done;  // Such as "paused".
};

// Gives the edit for the job as it is now, or the reason not to make one. If the job changes meanwhile, it is
// asked again.
using Editor = std::function<Result<Edit>(const api::JobSnapshot& job, kube::BlockingClient& client)>;

// Makes `line` a command that edits a job, which its first argument names.
Command DeclareEdit(CommandLine& line, WaitFlags::Waits waits, Editor editor);

}  // namespace edgejobs::cli
