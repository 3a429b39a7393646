#include "edgecore/doctor/findings.h"

#include <gmock/gmock.h>

namespace edgejobs::doctor {
namespace {

TEST(Findings, ANewJoinFileCallsForARestartAndNoFurtherEnrollment) {
  const Check check{"any"};
  const Finding revoked = WithEnrollAgain(check.Failed("revoked", "if need be "), "shop");
  Findings findings{revoked, check.Failed("down", "start containerd")};
  PreferRestart(findings);
  EXPECT_EQ(findings[0].remedy, revoked.remedy);

  findings.push_back(WithRestart(check.Warning("it has changed", "")));
  PreferRestart(findings);
  EXPECT_EQ(findings[0].remedy, "restart the agent");
  EXPECT_EQ(findings[1].remedy, "start containerd");
}

}  // namespace
}  // namespace edgejobs::doctor
