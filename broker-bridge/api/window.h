#pragma once

#include <bitset>
#include <functional>

#include "common/base/json.h"
#include "common/base/time.h"

namespace edgejobs::api {

using UtcOffset = std::function<Duration(WallTime)>;

// A zone's rules, by a name such as Europe/Berlin, from the system's database. The adapter for cctz.
Result<UtcOffset> LoadTimeZone(std::string_view name);

// A daily span of local time. It follows the clock on the wall, so a change of daylight saving inside it
// makes it an hour longer or shorter.
struct Window {
  std::bitset<7> days;           // The days on which it opens, from Monday.
  std::chrono::minutes start{};  // After midnight.
  std::chrono::minutes end{};    // If not after `start`, it is on the next day.
  UtcOffset utc_offset;          // Null if each node's own time zone counts.

  bool FollowsNodes() const { return utc_offset == nullptr; }
  Window In(UtcOffset zone) const { return {days, start, end, std::move(zone)}; }
  // These two need a time zone.

  bool IsOpen(WallTime time) const;
  // The next time at which it opens or closes. For one that never closes, some days ahead.
  WallTime NextChange(WallTime time) const;
};

// `spec.rollout.window`.
Result<Window> ReadWindow(JsonView window);

}  // namespace edgejobs::api
