#include <gmock/gmock.h>

#include <set>

#include "bench/driver/rig.h"
#include "tests/support/changes.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

void ExpectOneCanaryToFail(const Stack& stack, ChangeJob job, int64_t nodes) {
  job.With("concurrency", nodes).WithRollout("stages", Json::Array({Json::Object({{"nodes", 1}})}));
  const MqttObserver observer(stack, "edgejobs/v1/nodes/+/tasks/#");
  stack.Apply(job.Manifest());
  const Json status = AwaitPhase(stack, job.Ref(), "Failure");

  EXPECT_EQ(status["summary"]["total"].Integer(), nodes);
  EXPECT_EQ(status["summary"]["pending"].Integer(), nodes - 1);
  EXPECT_EQ(FlowOf(status["nodeStatus"].At(0)), "Failure Check WaitingConfirmation BackUp !Upgrade RollBack");
  observer.CatchUp();
  std::set<std::string> tasked;
  for (const SeenMessage& task : observer.OfType("task", job.Name()))
    tasked.insert(task.Body()["node"].String());
  EXPECT_EQ(tasked.size(), 1);
}

TEST(Canary, ABadVersionTouchesOneOfFiveRealNodesAndOneOfAHundredSimulated) {
  bench::Rig rig({.nodes = 5});
  const Stack& stack = rig.Stack();
  ExpectOneCanaryToFail(stack, ChangeJob::Upgrade("real", "v3.0.0").With("labelSelector", Json::Object()), 5);
  EXPECT_THAT(Demo(stack, "edge-1").Starts(), testing::ElementsAre("v1.0.0", "v3.0.0", "v1.0.0"));
  for (const char* node : {"edge-2", "edge-3", "edge-4", "edge-5"}) {
    EXPECT_THAT(Demo(stack, node).Starts(), testing::ElementsAre("v1.0.0")) << node;
  }

  const Process fleet({ProgramPath("edgejobs-fleet-sim"), "--nodes=100", "--bad-version=v3.0.0"},
                      {.environment = stack.Environment()});
  rig.AwaitOnline(100);
  ExpectOneCanaryToFail(stack, ChangeJob::Upgrade("simulated", "v3.0.0").On(bench::Rig::FirstNodes(100)),
                        100);
}

}  // namespace
}  // namespace edgejobs::test
