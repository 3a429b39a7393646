#pragma once

#include <functional>
#include <memory>
#include <string>

#include "edgecore/control/socket.h"
#include "edgecore/doctor/agent_checks.h"
#include "edgecore/runner/run_table.h"

namespace edgejobs::control {

// Serves the commands on the device for a running agent. If the socket cannot be made, it logs that and gives
// null. `handle` must give the event to the runner and perform its effects.
std::unique_ptr<Server> OpenControlApi(EventLoop& loop, const std::string& state_directory,
                                       const runner::RunTable& table, doctor::AgentChecks& doctor,
                                       std::function<void(runner::Event)> handle);

}  // namespace edgejobs::control
