#pragma once

#include <string>
#include <utility>
#include <vector>

#include "broker-bridge/pki/secret.h"

// The two steps by which a fleet's CA is replaced.
namespace edgejobs::pki {

// Names and contents, in the order in which to write them. If a crash cuts that short, the same step gives
// the rest.
using FileChanges = std::vector<std::pair<std::string, std::string>>;

// Adds a successor beside the CA, and gives the broker a certificate that the holders of either CA trust.
Result<FileChanges> AddSuccessor(Files files, bool certifies_broker);

// Moves the bridge and the observer to the newest CA, and drops any other.
Result<FileChanges> RetirePredecessor(Files files);

}  // namespace edgejobs::pki
