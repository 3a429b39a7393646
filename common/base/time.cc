#include "common/base/time.h"

#include <fmt/core.h>

#include <ctime>

namespace edgejobs {

// Neither this nor ParseTime goes through time_t, which ends in 2038 on some 32-bit devices.
std::string FormatTime(WallTime time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count());
}

std::optional<WallTime> ParseTime(std::string_view text) {
  const std::string terminated(text);
  tm fields{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  if (*rest == '.') {
    do ++rest;
    while (*rest >= '0' && *rest <= '9');
  }
  rest = strptime(rest, "%z", &fields);
  if (rest != terminated.c_str() + terminated.size()) return std::nullopt;
  const std::chrono::sys_days midnight =
      std::chrono::year(1900 + fields.tm_year) / (fields.tm_mon + 1) / fields.tm_mday;
  return WallTime(midnight) + fields.tm_hour * 1h + fields.tm_min * 1min +
         (fields.tm_sec - fields.tm_gmtoff) * 1s;
}

}  // namespace edgejobs
