#include "broker-bridge/api/window.h"

#include <cctz/time_zone.h>

#include <algorithm>
#include <array>

#include "broker-bridge/api/limits.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::api {
namespace {

// Daylight saving can swallow one week's only opening.
constexpr std::chrono::days kLookAhead{15};

constexpr std::array<std::string_view, 7> kDays{"monday", "tuesday",  "wednesday", "thursday",
                                                "friday", "saturday", "sunday"};
constexpr std::string_view kZoneFolder = "/usr/share/zoneinfo";
constexpr size_t kZoneNameBytesMax = 64;

Result<std::bitset<7>> ReadDays(JsonView list) {
  std::bitset<7> days;
  for (const std::string& written : list.Strings()) {
    const std::string name = ToLower(Trim(written));
    const auto* day = std::ranges::find_if(
        kDays, [&](std::string_view full) { return name.size() >= 3 && full.starts_with(name); });
    if (day == kDays.end())
      return Invalid("days has {}: use Mon, Tue, Wed, Thu, Fri, Sat or Sun", Quoted(written));
    days.set(day - kDays.begin());
  }
  return days.any() ? days : days.set();
}

// A missing time is midnight.
Result<std::chrono::minutes> ReadTimeOfDay(JsonView window, std::string_view key) {
  const std::string text(Trim(window[key].String()));
  if (text.empty() || (key == "endTime" && text == "24:00")) return 0min;
  const std::vector<std::string_view> parts = Split(text, ':');
  const int64_t hours = ParseInteger(parts.front()).value_or(-1);
  const int64_t minutes = ParseInteger(parts.back()).value_or(-1);
  if (parts.size() != 2 || parts.back().size() != 2 || hours < 0 || hours > 23 || minutes < 0 ||
      minutes > 59) {
    return Invalid(R"({} is {}, and must be a time of day such as "22:30")", key, Quoted(text));
  }
  return std::chrono::minutes(hours * 60 + minutes);
}

}  // namespace

Result<UtcOffset> LoadTimeZone(std::string_view name) {
  cctz::time_zone zone;
  // The name becomes a path, so it has no dots. The library remembers each name that it is asked for, so it
  // is asked only for files that exist.
  const std::string path = fmt::format("{}/{}", kZoneFolder, name);
  if (name != "UTC" && (name.size() > kZoneNameBytesMax || !IsAlphanumericOr("_+-/", name) ||
                        std::ranges::count(Split(name, '/'), "") > 0 || name == "localtime" ||
                        !Exists(path) || !cctz::load_time_zone(path, &zone))) {
    return Invalid("timeZone is {}, which is not in the time zone database: use a name such as Europe/Berlin",
                   Quoted(name));
  }
  return UtcOffset(
      [zone](WallTime time) -> Duration { return std::chrono::seconds(zone.lookup(time).offset); });
}

bool Window::IsOpen(WallTime time) const {
  const WallTime local = time + utc_offset(time);
  const std::chrono::sys_days today = std::chrono::floor<std::chrono::days>(local);
  const Duration time_of_day = local - today;
  const auto opens_on = [this](std::chrono::sys_days day) {
    return days[std::chrono::weekday(day).iso_encoding() - 1];
  };
  if (start < end) return opens_on(today) && time_of_day >= start && time_of_day < end;
  return (opens_on(today) && time_of_day >= start) ||
         (opens_on(today - std::chrono::days(1)) && time_of_day < end);
}

WallTime Window::NextChange(WallTime time) const {
  const bool open = IsOpen(time);
  WallTime next = std::chrono::floor<std::chrono::minutes>(time) + 1min;
  while (IsOpen(next) == open && next < time + kLookAhead) next += 1min;
  return next;
}

Result<Window> ReadWindow(JsonView window) {
  const auto days = ReadDays(window["days"]);
  if (!days) return Forward(days);
  const auto start = ReadTimeOfDay(window, "startTime");
  if (!start) return Forward(start);
  const auto end = ReadTimeOfDay(window, "endTime");
  if (!end) return Forward(end);
  const std::string name(Trim(window["timeZone"].String()));
  auto zone = name == "node" ? UtcOffset() : LoadTimeZone(name.empty() ? "UTC" : name);
  if (!zone) return Forward(zone);
  return Window{*days, *start, *end, *std::move(zone)};
}

}  // namespace edgejobs::api
