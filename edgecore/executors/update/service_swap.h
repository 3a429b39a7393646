#pragma once

#include "common/protocol/task_spec.h"
#include "edgecore/executors/update/change.h"

// Changing a target other than `self`. Both calls resume from the record's phase.
namespace edgejobs::update {

// Stops the service, swaps in what is staged, starts it and watches its health. The service must then have
// the spec's version, or its config the spec's values. If any of this fails, it restores the service before
// it returns.
Result<> SwapService(Change& change, const protocol::TaskSpec& spec);

// Brings back the run's own backup, and a healthy service. If that was done already, it only tells how it
// went.
Result<> RestoreService(Change& change);

}  // namespace edgejobs::update
