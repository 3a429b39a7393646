#pragma once

#include <cstddef>

#include "common/base/time.h"

namespace edgejobs::protocol {

inline constexpr size_t kMessageBytesMax = size_t{128} << 10;
inline constexpr size_t kMessageDepthMax = 32;
inline constexpr size_t kImagesMax = 256;
inline constexpr size_t kReasonBytesMax = 1024;
inline constexpr size_t kCapabilitiesMax = 64;
inline constexpr size_t kCapabilityBytesMax = 32;

// A task's two large parts. Together, with the credentials in base64, they leave room for the envelope.
inline constexpr size_t kTaskSpecBytesMax = size_t{64} << 10;
inline constexpr size_t kCredentialsBytesMax = size_t{44} << 10;

// How long so many bytes take on the thinnest line that timers allow for: 32 kbit/s. It is in whole
// seconds, since every timer has a second to spare.
inline constexpr Duration TransferTime(size_t bytes) { return 1s * static_cast<int64_t>(bytes / 4000); }

// How long a node accepts a go-ahead for a nonce, and how long a confirmation on the device lasts.
inline constexpr Duration kNonceLifetime = 60s;

inline constexpr Duration kPresenceInterval = 60s;
inline constexpr int kPresenceMissesMax = 3;

}  // namespace edgejobs::protocol
