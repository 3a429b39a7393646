#pragma once

#include "broker-bridge/pki/fleet.h"
#include "common/enroll/token_file.h"

namespace edgejobs::pki {

// A token with new keys. The certificates of its seats share one serial number, SerialOfNode of its key.
Result<TokenFile> MakeToken(const Fleet& fleet, const KeyPair& ca, const std::string& name,
                            Duration lifetime);

}  // namespace edgejobs::pki
