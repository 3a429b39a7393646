#include "common/protocol/rejections.h"

#include <gmock/gmock.h>

namespace edgejobs::protocol {
namespace {

using testing::HasSubstr;
using testing::Optional;

TEST(RejectionTally, CountsAllAndLogsEachProblemOnceAMinute) {
  RejectionTally tally;
  const Instant start(1h);
  for (size_t index = 0; index < kRejectReasonCount; ++index) {
    const Rejection rejection{static_cast<RejectReason>(index), "the detail"};
    EXPECT_THAT(tally.Count(rejection, "t", start), Optional(HasSubstr("on t: the detail")));
    EXPECT_EQ(tally.Count(rejection, "t", start + 59s), std::nullopt);
    EXPECT_THAT(tally.Count(rejection, "t", start + 60s), Optional(HasSubstr("3 so far")));
    EXPECT_EQ(tally.Total(rejection.reason), 3);
  }
}

TEST(RejectionTally, TheTotalFollowsOnceAFloodHasEnded) {
  RejectionTally tally;
  const Instant start(1h);
  int lines = 0;
  for (int count = 0; count < 5000; ++count) {
    if (tally.Count({RejectReason::kMalformed, "noise"}, "topic", start)) ++lines;
  }
  EXPECT_EQ(lines, 1);
  EXPECT_FALSE(tally.TakeSummary(start + 59s));
  EXPECT_EQ(tally.NextSummary(), start + 1min);
  EXPECT_THAT(tally.TakeSummary(start + 1min).value().line, HasSubstr("malformed: 5000 so far"));
  EXPECT_EQ(tally.NextSummary(), kNever);
}

}  // namespace
}  // namespace edgejobs::protocol
