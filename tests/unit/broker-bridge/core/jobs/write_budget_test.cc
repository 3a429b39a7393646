#include "broker-bridge/core/jobs/write_budget.h"

#include <map>

#include <gtest/gtest.h>

namespace edgejobs::core {
namespace {

TEST(WriteBudget, ProgressWaitsOnlyInACrowd) {
  WriteBudget budget({.bytes_per_second = 1000, .burst_bytes = 1'000'000});
  const protocol::JobRef first{.uid = "first"};
  const protocol::JobRef second{.uid = "second"};
  const Instant now = Instant() + 1h;
  const WriteBudget::Request progress{&first, 500, now};
  const WriteBudget::Request urgent{&second, 2000, Instant()};
  EXPECT_EQ(budget.Grant({progress}, 8, now).size(), 1);

  const auto granted = budget.Grant({progress, urgent}, 8, now);
  ASSERT_EQ(granted.size(), 1);
  EXPECT_EQ(granted.front().job, &second);
  EXPECT_EQ(budget.NextWake(), now + 2s);
  EXPECT_EQ(budget.Grant({progress, urgent}, 8, now + 2s).size(), 2);
}

TEST(WriteBudget, LetsASmallJobPassALargeOneWithoutStarvingIt) {
  WriteBudget budget({.bytes_per_second = 1000, .burst_bytes = 10'000});
  const protocol::JobRef large{.uid = "large"};
  const protocol::JobRef small{.uid = "small"};
  Instant now(1h);
  ASSERT_EQ(budget.Grant({{&large, 10'000}}, 8, now).size(), 1U);

  std::map<std::string, size_t> written;
  for (const Instant end = now + 100s; now < end; now += 50ms) {
    for (const auto& grant : budget.Grant({{&large, 5000}, {&small, 100}}, 8, now)) {
      EXPECT_TRUE(!written.empty() || grant.job == &small);
      written[grant.job->uid] += grant.bytes;
    }
  }
  EXPECT_LE(written["large"] + written["small"], 100'000U);
  EXPECT_GE(written["large"], 45'000U);
  EXPECT_GE(written["small"], 45'000U);
}

}  // namespace
}  // namespace edgejobs::core
