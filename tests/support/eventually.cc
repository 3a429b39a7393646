#include "tests/support/eventually.h"

#include <algorithm>
#include <thread>

#include "common/base/clock.h"

namespace edgejobs::test {

bool Eventually(const std::function<bool()>& holds, Duration deadline) {
  constexpr Duration kLongestPause = 200ms;
  const Instant end = ReadClocks().instant + deadline;
  for (Duration pause = 2ms; !holds(); pause = std::min(pause * 3 / 2, kLongestPause)) {
    if (ReadClocks().instant >= end) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace edgejobs::test
