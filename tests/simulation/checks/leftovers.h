#pragma once

#include <optional>
#include <string>

#include "tests/simulation/simulation.h"

namespace edgejobs::simulation {

struct World;

// Names something that a healed world must not have: a job that has not ended, a recorded result that its
// status lacks, work in a bridge or on the network, a retained task or an open journal entry.
std::optional<Violation> FindLeftover(World& world);

}  // namespace edgejobs::simulation
