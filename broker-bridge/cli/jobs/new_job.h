#pragma once

#include <functional>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/work_flags.h"
#include "common/base/json.h"
#include "common/protocol/kinds.h"

namespace edgejobs::cli {

// Gives the fields of a spec that only one kind has. It is called once, when the flags have been read.
using WorkFields = std::function<Result<Json>()>;

// Makes `line` a command that creates a job and follows it, and adds the flags that such commands share.
Command DeclareNewJob(CommandLine& line, protocol::Kind kind, WorkFields work);

}  // namespace edgejobs::cli
