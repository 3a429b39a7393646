#pragma once

#include <set>
#include <string>
#include <string_view>

#include "broker-bridge/pki/fleet.h"

// ca.crl, the list of certificates that the broker refuses. A certificate's serial number follows from who
// holds it and outlives each renewal, so revoking needs no record of what was issued.
namespace edgejobs::pki {

inline constexpr std::string_view kRevocationListFile = "ca.crl";

// Each is 32 lower-case hex digits.
using Serials = std::set<std::string>;

std::string SerialOfNode(const PublicKey& key);
std::string SerialOfObserver(std::string_view name);

// In PEM. It is valid from 1970 to 9999, since a broker refuses every client while its list is not.
Result<std::string> MakeRevocationList(const KeyPair& authority, const Serials& serials);

// Fails unless the holder of `authority_pem` signed it.
Result<Serials> ReadRevocationList(const std::string& pem, const std::string& authority_pem);

}  // namespace edgejobs::pki
