#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/task_spec.h"

// What an agent can do beyond release 0.1.0, and what a task requires of that. docs/reference/protocol.md
// gives the rules.
namespace edgejobs::protocol {

// The check item that leads a task with requirements. An agent of 0.1.0 ignores the requirements, but fails
// this item before it downloads or changes anything.
inline constexpr std::string_view kNewerAgentCheck = "newerAgent";

// Those of this release's agent.
std::vector<std::string> OwnCapabilities();

std::vector<std::string> RequirementsOf(const TaskSpec& spec);

// The requirements that are not among `capabilities`.
std::vector<std::string> Unmet(std::vector<std::string> requirements,
                               const std::vector<std::string>& capabilities);

// Says what the agent lacks, and what to upgrade it to.
std::string ExplainUnmet(const std::vector<std::string>& unmet);

// The spec as it is sent, and as an agent that knows of requirements runs it.
TaskSpec WithNewerAgentCheck(TaskSpec spec);
TaskSpec WithoutNewerAgentCheck(TaskSpec spec);

// Reads a list of capabilities. The names reach statuses, so they are few, short and plain.
Result<std::vector<std::string>> ReadCapabilities(JsonView object, std::string_view key);

}  // namespace edgejobs::protocol
