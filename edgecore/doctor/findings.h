#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/messages.h"

namespace edgejobs::doctor {

// The fixes that depend on each other.
enum class Fix { kOther, kRestartAgent, kEnrollAgain };

struct Finding : protocol::Finding {
  Fix fix = Fix::kOther;  // What its remedy asks for.
};
using Findings = std::vector<Finding>;

// Makes the findings of one check. docs/tasks/diagnosis.md lists them all.
struct Check {
  std::string_view name;

  Finding Ok(std::string detail) const;
  Finding Skipped(std::string why) const;
  Finding Warning(std::string detail, std::string remedy) const;
  Finding Failed(std::string detail, std::string remedy) const;
  // An Error has no field for its fix, which follows a semicolon in `message`. That wins over `remedy`.
  Finding FailedWith(std::string_view message, std::string remedy) const;
};

void Append(Findings& findings, const Findings& more);

std::vector<protocol::Finding> ToProtocol(const Findings& findings);

// Ends the remedy with how to enroll the node again.
Finding WithEnrollAgain(Finding finding, std::string_view node);
// For an agent that still runs on an earlier join file.
Finding WithRestart(Finding finding);

// If one finding asks for a restart, so do all that asked to enroll again. That would only revoke the new
// join file that waits for the restart.
void PreferRestart(Findings& findings);

}  // namespace edgejobs::doctor
