#pragma once

#include "edgecore/executors/pull/helper_lines.h"
#include "edgecore/transfer/agent_link.h"

namespace edgejobs::transfer {

// Gives containerd every layer of an image, as a blob or as a snapshot, so that its own pull then fetches
// only the manifest and the config. It talks to the agent as it goes, and its last report says how it has
// ended.
void TransferImage(const pull::PullOrder& order, const Permits& permits);

}  // namespace edgejobs::transfer
