#pragma once

#include <string>
#include <vector>

#include "broker-bridge/pki/revocation_list.h"
#include "broker-bridge/pki/secret.h"

// Two copies of one fleet's files, such as an operator's folder and the Secret, made into one that loses no
// revocation, signing key, renewal or observer of either.
namespace edgejobs::pki {

struct Merged {
  Files files;                        // Those that commands change, as both copies should now have them.
  std::vector<std::string> troubles;  // Why each of the others is left as it is.
};

// `theirs` may be empty. ca.crl also gains `revoked`.
Merged Merge(const Files& ours, const Files& theirs, const Serials& revoked);

// What ca.crl lists. A missing or damaged one lists nothing.
Serials RevokedIn(const Files& files);

}  // namespace edgejobs::pki
