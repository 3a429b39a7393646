#pragma once

#include <map>
#include <string>

#include "tests/simulation/world/manifest.h"

namespace edgejobs::simulation {

// As much of an attempt as every form of a status keeps.
inline std::string StartOfAttempt(const std::string& attempt) { return attempt.substr(0, 8); }

struct ShownNode {
  std::string phase;
  std::string code;
  size_t stage = 0;
  std::string hold;
  int64_t lapses = 0;
  std::string attempt;

  bool HasOutcome() const { return phase == "Successful" || phase == "Failure"; }
  bool HasEnded() const { return HasOutcome() || phase == "Unknown" || phase == "Skipped"; }
  bool HasSucceeded() const { return phase == "Successful" && code.empty(); }
  bool HasFailed() const { return HasEnded() && !HasSucceeded() && phase != "Skipped"; }
  bool FailedAfterDispatch() const;
  bool operator==(const ShownNode&) const = default;
};

// A stored status as a user reads it, without the help of the bridge's own reader.
struct ShownStatus {
  // `names` are those in its NodeSets.
  static ShownStatus Read(JsonView status, const std::vector<std::string>& names);

  // Empty for a node that is not listed.
  const ShownNode& Of(const std::string& node) const;
  size_t Count(std::string_view node_phase) const;
  bool HasCode(std::string_view code) const;
  bool IsFinished() const { return phase == "Completed" || phase == "Failure"; }
  std::string Describe() const;

  std::string phase;
  int64_t run = 0;
  int64_t generation = 0;
  bool stopped = false;
  Goal goal;
  std::string digest;
  bool lockstep = false;
  int64_t retry = 0;
  size_t stage = 0;
  std::optional<WallTime> soak_start;
  std::optional<int64_t> paused_at_resume;  // Set while the bridge has paused the job.
  std::optional<WallTime> completion_time;
  std::map<std::string, ShownNode> nodes;
  std::string run_id;
  bool restored = false;
  bool cancelled = false;
  StringMap keys;  // By node: how the key of the device that succeeded begins, if the status says.
};

}  // namespace edgejobs::simulation
