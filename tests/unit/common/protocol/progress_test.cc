#include "common/protocol/progress.h"

#include <gtest/gtest.h>

namespace edgejobs::protocol {
namespace {

using enum Action;

TEST(Progress, AFailedChangeLeadsToARollBackAndThenEnds) {
  std::vector<ActionRecord> done = {{kCheck, true}, {kBackUp, true}, {kUpdate, false}};
  EXPECT_EQ(NextAction(Kind::kConfigUpdate, done), kRollBack);
  done.push_back({kRollBack, true});
  EXPECT_TRUE(FollowsFlow(Kind::kConfigUpdate, done));
  EXPECT_EQ(NextAction(Kind::kConfigUpdate, done), std::nullopt);
  EXPECT_FALSE(FollowsFlow(Kind::kNodeUpgrade, done));
}

TEST(Progress, NothingFollowsAFailedCheck) {
  for (const KindInfo& info : AllKinds()) {
    EXPECT_EQ(NextAction(info.kind, {}), kCheck);
    EXPECT_EQ(NextAction(info.kind, {{kCheck, false}}), std::nullopt);
    EXPECT_FALSE(FollowsFlow(info.kind, {{kCheck, false}, {info.flow[1].action, true}}));
  }
}

}  // namespace
}  // namespace edgejobs::protocol
