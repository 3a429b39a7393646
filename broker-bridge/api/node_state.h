#pragma once

#include <string>

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// A node's phase, reason code, stage, hold and repairs. Every form of a status spells them alike.
namespace edgejobs::api {

Json WriteState(const NodeStatus& node);

// Puts a default in place of what it cannot read.
NodeStatus ReadState(JsonView entry);
// Why ReadState cannot read all of it, or nothing.
std::string FindStateDamage(JsonView entry);

}  // namespace edgejobs::api
