#include "broker-bridge/core/jobs/write_budget.h"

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

}  // namespace
}  // namespace edgejobs::core
