#include <gtest/gtest.h>

#include "bench/driver/rig.h"
#include "common/base/text.h"

namespace edgejobs::bench {
namespace {

// The part that the bridge last connected to.
std::string MemberOfBridge(const test::Stack& stack) {
  const std::string log = stack.Log("bridge");
  const std::string latest = log.substr(log.rfind("connected to the broker at"));
  for (int number = 1; const std::string_view address : Split(stack.Env("BROKER"), ',')) {
    if (latest.substr(0, latest.find('\n')).find(address) != std::string::npos)
      return fmt::format("broker-{}", number);
    ++number;
  }
  return "";
}

TEST(Nats, AJobCompletesWhileTheBridgesMemberIsDead) {
  Rig rig({.only = "bridge,nodes,registry", .broker = "nats"});
  rig.GrowFleetTo(12);
  JobPlan job = rig.NewJob();
  job.images = {kSlowImage};
  job.concurrency = 2;
  rig.Create(job);
  const Cluster::Sighting& seen = rig.Api().Seen(job.name);
  rig.Api().Await("the first success", [&] { return seen.succeeded > 0; });

  rig.Stack().Kill(MemberOfBridge(rig.Stack()));
  EXPECT_EQ(seen.ended_at, 0);
  EXPECT_NO_THROW(rig.AwaitSuccess(job));

  // The real agent began on the first address, as the bridge did.
  JobPlan real = rig.NewJobOn({"edge-1"});
  real.images = {rig.Stack().Env("REGISTRY") + "/demo/app:v1"};
  rig.Time(real);
  EXPECT_TRUE(rig.Stack().HasImage("edge-1", real.images.front()));
}

}  // namespace
}  // namespace edgejobs::bench
