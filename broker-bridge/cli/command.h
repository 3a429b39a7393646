#pragma once

#include <functional>
#include <string>
#include <vector>

#include "broker-bridge/kube/access.h"
#include "common/base/result.h"
#include "common/flags/command_line.h"

// The commands of `kubectl edgejobs`.
namespace edgejobs::cli {

// The flags that every command takes.
struct SharedOptions {
  std::string fleet_dir;
  kube::AccessOptions cluster;
};

struct Command {
  const CommandLine& line;
  // Call it after parsing, if `line` was chosen. It prints its own report.
  std::function<Result<>(const SharedOptions&)> run;
};

using Commands = std::vector<Command>;

// Each declares the subcommands of one folder, with their flags, on `program`.
Commands DeclareJobCommands(CommandLine& program);
Commands DeclareViewCommands(CommandLine& program);
Commands DeclareNodeCommands(CommandLine& program);
Commands DeclareSetupCommands(CommandLine& program);

}  // namespace edgejobs::cli
