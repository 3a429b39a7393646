#pragma once

#include <string>

#include "broker-bridge/core/run/scope.h"

// When a run stops or pauses by itself, and when it goes on.
namespace edgejobs::core {

// "2/3 nodes failed, which exceeds the failure tolerance of 0.1".
std::string DescribeFailures(size_t failed, size_t total, const Tolerance& tolerance);

// Pauses the run if its policy says so, and otherwise stops it for good.
void Halt(const Scope& scope, const std::string& reason, bool ends_stage);
void PauseRun(const Scope& scope, std::string reason, bool ends_stage);

// Applies `onFailure` to the whole run's failures.
void HaltOnFailures(const Scope& scope);

// Ends the bridge's own pause if the spec asks for that.
void ResumeIfAsked(const Scope& scope);

}  // namespace edgejobs::core
