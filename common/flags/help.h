#pragma once

#include <string>

#include "common/flags/command_line.h"

namespace edgejobs {

// The text of `--help`, for a terminal of 80 columns. `command` is `program` or one of its subcommands, and
// `built_in` holds the flags that every program has.
std::string FormatHelp(const CommandLine& program, const CommandLine& command, const Settings& built_in);

}  // namespace edgejobs
