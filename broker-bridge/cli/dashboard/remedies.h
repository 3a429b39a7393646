#pragma once

#include <string>
#include <string_view>

#include "broker-bridge/api/status.h"

namespace edgejobs::cli::dashboard {

// What docs/tasks/troubleshooting.md advises for a node with this reason. Commands stand between backticks.
std::string RemedyFor(api::ReasonCode reason_code, std::string_view reason);

}  // namespace edgejobs::cli::dashboard
