#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/base/time.h"

// Checks of PEM text, by OpenSSL, so that a damaged file is reported by name and not as a failed handshake.
// They never judge dates: a device's clock may be wrong.
namespace edgejobs {

// One or more whole certificates.
Result<> CheckCertificates(std::string_view pem);

// A certificate, perhaps with its chain after it, and its key, which has no passphrase.
Result<> CheckKeyPair(std::string_view certificate_pem, std::string_view key_pem);

// When the first certificate expires, if there is one.
std::optional<WallTime> ExpiryOf(std::string_view pem);

// A new P-256 key.
Result<std::string> MakeTlsKey();

// In DER.
Result<std::string> PublicHalfOf(std::string_view key_pem);

}  // namespace edgejobs
