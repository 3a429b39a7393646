#include "common/base/random.h"

#include <gtest/gtest.h>

#include <set>

namespace edgejobs {
namespace {

TEST(Backoff, DoublesUpToItsLimitWithJitterOfAQuarter) {
  constexpr Backoff kBackoff{1s, 8s};
  Random random(1);
  int earlier_waits = 0;
  for (const Duration full : {1s, 2s, 4s, 8s, 8s}) {
    std::set<Duration> waits;
    for (int draw = 0; draw < 100; ++draw) waits.insert(kBackoff.Wait(earlier_waits, random));
    EXPECT_GE(*waits.begin(), full * 3 / 4);
    EXPECT_LE(*waits.rbegin(), full);
    EXPECT_GT(*waits.rbegin() - *waits.begin(), full / 8);
    ++earlier_waits;
  }
}

}  // namespace
}  // namespace edgejobs
