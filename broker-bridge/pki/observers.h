#pragma once

#include <map>
#include <string>

#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/secret.h"

// observers.yaml, which says who has which of the broker's read-only identities.
namespace edgejobs::pki {

// Each observer's seat, by name.
using Observers = std::map<std::string, int64_t>;

// There are none while `files` lacks the file.
Result<Observers> ObserversIn(const Files& files);
std::string FormatObservers(const Observers& observers);

// The first seat that nobody has, or only someone who is revoked.
Result<int64_t> FreeSeat(const Observers& observers, const Serials& revoked);

}  // namespace edgejobs::pki
