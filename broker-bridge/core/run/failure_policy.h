#pragma once

#include <optional>
#include <string>
#include <variant>

#include "broker-bridge/core/run/run_view.h"

// What `failureTolerate` and `onFailure` make of a run's failures.
namespace edgejobs::core {

// A pause lasts until a resume, and a stop is for good.
struct Stop {
  std::string reason;
};
using Halt = std::variant<Pause, Stop>;

// "2/3 nodes failed, which exceeds the failure tolerance of 0.1".
std::string DescribeFailures(size_t failed, size_t total, const Tolerance& tolerance);

// A pause if the policy says so, and otherwise a stop.
Halt HaltFor(const Policy& policy, std::string reason, bool ends_stage);

// The halt that the failures of the whole run call for now, if any.
std::optional<Halt> HaltForFailures(const RunView& run);

}  // namespace edgejobs::core
