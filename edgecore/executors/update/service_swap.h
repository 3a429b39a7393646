#pragma once

#include "edgecore/executors/update/change.h"
#include "edgecore/executors/update/edited_config.h"

// Changing a target other than `self`. Both calls resume from the record's phase.
namespace edgejobs::update {

// Stops the service, swaps in what is staged, starts it and watches its health. The service must then have
// `version`, or without one its config must be as wanted. If any of this fails, it restores the service
// before it returns.
Result<> SwapService(Change& change, const std::string& version, const WantedConfig& config);

// Brings back the run's own backup, and a healthy service. If that was done already, it only tells how it
// went.
Result<> RestoreService(Change& change);

}  // namespace edgejobs::update
