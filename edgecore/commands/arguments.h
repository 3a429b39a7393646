#pragma once

#include <optional>
#include <string_view>

#include "common/flags/command_line.h"
#include "edgecore/commands/commands.h"

namespace edgejobs::edgecore {

// As CommandLine::Parse.
std::optional<int> Parse(CommandLine& line, const Arguments& arguments);

// For a command about this device's agent. Unless `arguments` say which agent is meant, by --config,
// --state-dir or --join, this adds the config that $EDGEJOBS_CONFIG names, or else the installed one.
Arguments WithUsualConfig(Arguments arguments);

// Declares `-o`, which takes json or yaml.
void DeclareOutput(CommandLine& line, std::string& format);
void PrintDocument(std::string_view format, JsonView document);

// Prints the error, and gives the exit code.
int Complain(std::string_view command, const Error& error);

}  // namespace edgejobs::edgecore
