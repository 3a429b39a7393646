#pragma once

#include <optional>

#include "tests/simulation/simulation.h"

namespace edgejobs::simulation {

struct World;

// Names an online node that neither matches its plan nor shows why not, or a plan's status that is not true.
std::optional<Violation> FindDivergence(World& world);

}  // namespace edgejobs::simulation
