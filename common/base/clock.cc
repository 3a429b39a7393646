#include "common/base/clock.h"

#include <ctime>

namespace edgejobs {

Now ReadClocks() {
  timespec boot{};
  clock_gettime(CLOCK_BOOTTIME, &boot);
  const auto since_boot = std::chrono::seconds(boot.tv_sec) + std::chrono::nanoseconds(boot.tv_nsec);
  return {Instant(std::chrono::floor<Duration>(since_boot)),
          std::chrono::floor<Duration>(std::chrono::system_clock::now())};
}

}  // namespace edgejobs
