#pragma once

#include "broker-bridge/core/effects.h"

namespace edgejobs::bridge {

// Logs what a stored write changed in an EdgeNode's status.
void LogChanges(const core::WriteDevice& write);

}  // namespace edgejobs::bridge
