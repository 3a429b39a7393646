#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace edgejobs {

using Duration = std::chrono::milliseconds;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""min;
using std::chrono_literals::operator""h;

// A reading of CLOCK_BOOTTIME: it never jumps, and counts time spent suspended. Every timer uses it.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
inline constexpr Instant kNever = Instant::max();

// Calendar time. It may jump, and on a device it may be years off.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

// The time as a state machine is told it.
struct Now {
  Instant instant;
  WallTime wall;
};

// RFC 3339 in UTC, to the second: "2026-03-01T12:00:00Z".
std::string FormatTime(WallTime time);
inline std::string FormatTimeIfAny(std::optional<WallTime> time) { return time ? FormatTime(*time) : ""; }
// What FormatTime keeps of it.
inline WallTime ToTheSecond(WallTime time) { return std::chrono::floor<std::chrono::seconds>(time); }
// Takes RFC 3339 with any offset, and drops fractions of a second.
std::optional<WallTime> ParseTime(std::string_view text);

inline int64_t WholeSeconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

}  // namespace edgejobs
