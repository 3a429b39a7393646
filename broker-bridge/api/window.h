#pragma once

#include <bitset>
#include <functional>

#include "common/base/json.h"
#include "common/base/time.h"

namespace edgejobs::api {

// A daily span of local time. It follows the clock on the wall, so a change of daylight saving inside it
// makes it an hour longer or shorter.
struct Window {
  std::bitset<7> days;           // The days on which it opens, from Monday.
  std::chrono::minutes start{};  // After midnight.
  std::chrono::minutes end{};    // If not after `start`, it is on the next day.
  std::function<Duration(WallTime)> utc_offset;

  bool IsOpen(WallTime time) const;
  // The next time at which it opens or closes. For one that never closes, some days ahead.
  WallTime NextChange(WallTime time) const;
};

// `spec.rollout.window`, with its time zone's rules from the system's database. The adapter for cctz.
Result<Window> ReadWindow(JsonView window);

}  // namespace edgejobs::api
