#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/messages.h"

namespace edgejobs::doctor {

using protocol::Finding;
using Findings = std::vector<Finding>;

// Makes the findings of one check. docs/tasks/diagnosis.md lists them all.
struct Check {
  std::string_view name;

  Finding Ok(std::string detail) const;
  Finding Skipped(std::string why) const;
  Finding Warning(std::string detail, std::string remedy) const;
  Finding Failed(std::string detail, std::string remedy) const;
  // For a message that may say what to do after a semicolon, as our errors do. That wins over `remedy`.
  Finding FailedWith(std::string_view message, std::string remedy) const;
};

void Append(Findings& findings, const Findings& more);

// What mends a node that is no longer let in.
std::string EnrollAgain(std::string_view node);

// What mends an agent that still runs on an earlier join file.
inline constexpr std::string_view kRestartAgent = "restart the agent";

// While a new join file waits for a restart, enrolling again would only revoke it.
void PreferRestart(Findings& findings, std::string_view node);

}  // namespace edgejobs::doctor
