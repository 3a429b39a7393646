#pragma once

#include <functional>

#include "common/async/event_loop.h"
#include "common/base/clock.h"
#include "tests/support/eventually.h"

namespace edgejobs::test {

// Runs the loop until `holds` does, or kWaitMax has passed.
[[nodiscard]] inline bool RunUntil(EventLoop& loop, const std::function<bool()>& holds) {
  const Instant deadline = ReadClocks().instant + kWaitMax;
  Timer pause(loop, [&] { loop.Stop(); });
  while (!holds()) {
    if (ReadClocks().instant > deadline) return false;
    pause.SetAfter(2ms);
    loop.Run();
  }
  return true;
}

}  // namespace edgejobs::test
