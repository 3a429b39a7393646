#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

using KubeEdgeLeftovers = EngineFixture;

TEST_F(KubeEdgeLeftovers, ADeletedJobLosesOnlyKubeEdgesFinalizerHoweverOftenThatFails) {
  engine_.OnJob(
      now_, PrePull("deletionTimestamp: now, finalizers: [other, kubeedge.io/imageprepulljob-controller]"));
  const auto request = TakeOne<PatchJob>();
  EXPECT_THAT(request.patch["metadata"]["finalizers"].Strings(), testing::ElementsAre("other"));

  engine_.OnJobPatched(now_, request, Fail(ErrorKind::kUnavailable, "no answer"));
  EXPECT_TRUE(Take<PatchJob>().empty());
  Pass(2s);
  EXPECT_EQ(TakeOne<PatchJob>().patch.Dump(), request.patch.Dump());
}

TEST_F(KubeEdgeLeftovers, AJobThatKubeEdgeBeganIsExplainedOnceAndNotRun) {
  for (int version = 0; version < 2; ++version) engine_.OnJob(now_, PrePull("", "", "{phase: InProgress}"));
  EXPECT_EQ(TakeOne<CreateEvent>().name, "edgejobs.u-pull.begunbykubeedge");
  engine_.OnEventCreated(now_, {});
  EXPECT_TRUE(Take<CreateEvent>().empty());
  EXPECT_TRUE(Take<WriteStatus>().empty());
}

}  // namespace
}  // namespace edgejobs::core
