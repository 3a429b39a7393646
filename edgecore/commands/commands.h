#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/flags/command_line.h"

// What `edgejobs-edgecore` can be told to do. Each takes the arguments after its name, prints its own
// messages, and gives the exit code.
namespace edgejobs::edgecore {

using Arguments = std::vector<std::string>;

// What runs when no command is named. `summary` heads its help.
int RunAgent(const Arguments& arguments, std::string summary);

int RunDoctor(const Arguments& given);
int RunStatus(const Arguments& given);
int RunRequest(const Arguments& arguments);
int RunConfirm(const Arguments& arguments);

// The rest is what the commands share.

// For a command about this device's agent. Unless `arguments` say which agent is meant, by --config,
// --state-dir or --join, this adds the config that $EDGEJOBS_CONFIG names, or else the installed one.
Arguments WithUsualConfig(CommandLine& line, Arguments arguments);

// Declares `-o`, which takes json or yaml.
void DeclareOutput(CommandLine& line, std::string& format);
void PrintDocument(std::string_view format, JsonView document);

// Prints the error, and gives the exit code.
int PrintFailure(std::string_view command, const Error& error);

// The file or directory is in use while the descriptor lives. Does nothing where locks are not offered.
[[nodiscard]] Descriptor MarkInUse(const std::string& path);

// Tells that an agent runs, even one whose socket is missing or that has another state directory. It takes no
// lock, so it cannot keep an agent from starting.
bool IsInUse(const std::string& path);

}  // namespace edgejobs::edgecore
