#pragma once

#include <vector>

#include "tests/simulation/world/timeline.h"

namespace edgejobs::simulation {

struct World;

// A fault that may strike whenever a part does the thing in question.
enum class Hazard {
  kMessageDropped,
  kMessageRepeated,
  kMessageOvertaken,
  kRequestLost,
  kReplyLost,
  kRequestLate,
  kApiSlow,
  kWatchLags,
  kBridgeCrash,
  kNodeCrash,
  kSaveFails,
  kUnsyncedLost,
  kActionFails,
  kActionStalls,
  kUnhealthy,
  kHealthCheckHangs,
  kRegistryFails,
};

// What goes wrong in one seed: hazards, and incidents that come at times of their own. Each seed enables only
// some of them, because a world in which everything fails never gets far.
class Faults {
 public:
  explicit Faults(World& world) : world_(world) {}

  // Chooses the faults of a storm that begins now.
  void BeginStorm(Duration length, bool aims_at_plans = false);
  bool Strikes(Hazard hazard, std::string_view who);

 private:
  World& world_;
  Instant calm_at_;
  std::vector<size_t> per_thousand_;  // By hazard.
};

}  // namespace edgejobs::simulation
