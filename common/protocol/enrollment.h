#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/protocol/messages.h"

// Enrolment by token. docs/reference/protocol.md gives the rules.
namespace edgejobs::protocol {

// A seat is an identity at the broker, with a certificate in the token. A broker lets one client have it at a
// time, so each device takes one by chance, and only for a moment.
inline constexpr size_t kSeatsPerToken = 64;

struct Seat {
  std::string token;  // The fingerprint of its key.
  size_t number = 0;

  // "_enroll-0123456789abcdef-7", which is no node's wire name.
  std::string Identity() const;
  static std::optional<Seat> FromIdentity(std::string_view identity);
};

// The keys of Enroll::device. A reader drops any other.
inline constexpr auto kDeviceFacts =
    std::to_array<std::string_view>({"hostName", "serial", "os", "architecture", "version"});
inline constexpr size_t kDeviceFactBytesMax = 100;

// What a device's own key signs, to show that it wants this certificate under this name, by this token.
std::string ClaimOf(const std::string& node, const Enroll& request);

// All but the nonce.
void WriteEnroll(const Enroll& request, Json& object);
Result<Enroll> ReadEnroll(JsonView object);
void WriteEnrollment(const Enrollment& answer, Json& object);
Result<Enrollment> ReadEnrollment(JsonView object);

}  // namespace edgejobs::protocol
