#pragma once

#include <string>
#include <vector>

#include "common/crypto/keys.h"
#include "edgecore/targets/target.h"

// The secrets that jobs have given a target. Its commands may print them, so they are remembered, sealed for
// the node itself, to keep them out of what leaves the device.
namespace edgejobs::targets {

bool HoldsSecrets(const Target& target);

// Only the latest few dozen stay.
Result<> RememberSecrets(const Target& target, const std::vector<std::string>& secrets,
                         const PrivateKey& node_key);

// Masks each secret, and each line of one.
Result<std::string> MaskSecrets(const Target& target, std::string text, const PrivateKey& node_key);

}  // namespace edgejobs::targets
