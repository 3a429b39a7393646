#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

// How long before that each program begins to warn.
inline constexpr Duration kExpiryNotice = 30 * 24h;

// Each certificate or key in the text.
std::vector<std::string> SplitPem(std::string_view pem);

// Sixteen hex digits that name the key which has signed the first certificate. A CA's own certificate gives
// its own.
std::string AuthorityOf(std::string_view pem);

// The CAs with `successor` in place of those that have its name. It adds none to CAs that have no such.
std::string WithSuccessor(std::string_view cas_pem, std::string_view successor_pem);

// A new P-256 key.
Result<std::string> MakeTlsKey();

// An ECDSA, RSA or Ed25519 key.
Result<> CheckPublicKey(std::string_view pem);
// Whether that key has signed the message. The first two kinds sign its SHA-256.
bool IsSignedBy(std::string_view public_key_pem, std::string_view message, std::string_view signature);

// In DER.
Result<std::string> PublicHalfOf(std::string_view key_pem);

}  // namespace edgejobs
