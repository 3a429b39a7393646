#include "common/base/clock.h"
#include "common/base/yaml.h"
#include "tests/stack/plans/fixture.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using Steering = ThreeNodes;

Json Yaml(std::string_view text) { return Must(ParseYaml(text)); }

TEST_F(Steering, ARollbackOvertakesAPausedRolloutWhichKeepsItsRecord) {
  ChangeJob bad = ChangeJob::Upgrade("bad", "v2.0.0").On(nodes_);
  stack_.Apply(bad.WithRollout("stages", Yaml("[{nodes: 1, pause: true}]")).Manifest());
  const Json paused = AwaitStatus(stack_, bad.Ref(), "its pause",
                                  [](JsonView status) { return status["rollout"]["pause"].Exists(); });

  ChangeJob back = ChangeJob::Upgrade("back", "v1.0.0").On(nodes_).With("allowDowngrade", true);
  stack_.Apply(back.Manifest());
  EXPECT_THAT(
      NodeOf(AwaitNode(stack_, back.Ref(), "edge-2", "Pending/OtherJob"), "edge-2")["reason"].String(),
      HasSubstr("bad"));
  stack_.Apply(back.WithRollout("supersede", true).Manifest());
  AwaitPhase(stack_, back.Ref(), "Completed");

  const Json record = AwaitNode(stack_, bad.Ref(), "edge-3", "Skipped/Superseded");
  EXPECT_EQ(NodeOf(record, "edge-1").Dump(), NodeOf(paused, "edge-1").Dump());
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0", "v2.0.0", "v1.0.0"));
  EXPECT_THAT(DemoOf("edge-2").Starts(), ElementsAre("v1.0.0"));
}

TEST_F(Steering, ACancelledJobFreesItsNodesAndKeepsItsRecord) {
  ChangeJob job = ChangeJob::Upgrade("halted", "v2.0.0").On(nodes_);
  stack_.Apply(job.WithRollout("stages", Yaml("[{nodes: 1, pause: true}]")).Manifest());
  AwaitStatus(stack_, job.Ref(), "its pause",
              [](JsonView status) { return status["rollout"]["pause"].Exists(); });
  ChangeJob next = ChangeJob::Update("next", {{"greeting", "next"}}).On({"edge-2"});
  stack_.Apply(next.Manifest());

  Plugin({"cancel", "halted"});
  AwaitPhase(stack_, next.Ref(), "Completed");
  const Json status = AwaitPhase(stack_, job.Ref(), "Failure");
  EXPECT_EQ(status["conditions"].At(0)["reason"].String(), "Cancelled");
  EXPECT_EQ(StateOf(NodeOf(status, "edge-1")), "Successful");
  EXPECT_EQ(DemoOf("edge-2").Version(), "v1.0.0");
}

TEST_F(Steering, TwoJobsNeverTakeBothNodesOfAShopAtOnce) {
  // The first job's change lasts until its service may start again.
  const Demo first = DemoOf("edge-1");
  const TempDir gate;
  MustRun({"rm", first.Path("stack")});
  Must(ReplaceFile(first.Path("stack"),
                   fmt::format("#!/bin/sh\n'{0}' \"$@\" || exit\n[ $1 = stop ] || exit 0\ntouch '{1}'\n"
                               "while [ -e '{1}' ]; do sleep 0.05; done\n",
                               SourcePath("scripts/stack"), gate.Path("stopped")),
                   0755));
  const Json per_shop = Yaml("{labelKey: shop, acrossJobs: true}");
  ChangeJob upgrade = ChangeJob::Upgrade("up", "v2.0.0").On({"edge-1"}).WithRollout("perGroup", per_shop);
  stack_.Apply(upgrade.Manifest());
  ASSERT_TRUE(Eventually([&] { return Exists(gate.Path("stopped")); }));

  ChangeJob greet = ChangeJob::Update("greet", {{"greeting", "new"}}).On({"edge-2", "edge-3"});
  stack_.Apply(greet.With("concurrency", 2).WithRollout("perGroup", per_shop).Manifest());
  const Json status = AwaitNode(stack_, greet.Ref(), "edge-3", "Successful");
  EXPECT_EQ(StateOf(NodeOf(status, "edge-2")), "Pending/GroupBusy");
  EXPECT_EQ(DemoOf("edge-2").Starts().size(), 1);

  MustRun({"ln", "-sf", SourcePath("scripts/stack"), first.Path("stack")});
  MustRun({"rm", gate.Path("stopped")});
  for (const ChangeJob& job : {upgrade, greet}) AwaitPhase(stack_, job.Ref(), "Completed");
}

TEST_F(Steering, TheLastHealthyNodeOfAShopWaitsUntilTheOtherIsWell) {
  stack_.Kill(DemoOf("edge-2").Part());
  ChangeJob job = ChangeJob::Upgrade("careful", "v2.0.0").On({"edge-1"});
  stack_.Apply(job.WithRollout("perGroup", Yaml("{labelKey: shop, minHealthy: 1}")).Manifest());
  AwaitNode(stack_, job.Ref(), "edge-1", "Pending/WaitingHealthy");
  EXPECT_THAT(DemoOf("edge-1").Starts(), ElementsAre("v1.0.0"));
  stack_.Start(DemoOf("edge-2").Part());
  AwaitPhase(stack_, job.Ref(), "Completed");
}

TEST_F(Steering, EachNodeHasTheWindowInItsOwnTimeZone) {
  const auto set_zone = [&](const std::string& node, std::string_view zone) {
    stack_.MustKubectl({"patch", "edgenode", node, "--type=merge", "--patch",
                        Json::Object({{"spec", Json::Object({{"timeZone", zone}})}}).Dump()});
  };
  set_zone("edge-1", "UTC");
  set_zone("edge-2", "Asia/Tokyo");
  const auto utc_in = [](Duration time) { return FormatTime(ReadClocks().wall + time).substr(11, 5); };
  const Json window =
      Json::Object({{"startTime", utc_in(-1h)}, {"endTime", utc_in(1h)}, {"timeZone", "node"}});
  stack_.Apply(PrePull("nightly", {stack_.PushImage("nightly:v1")})
                   .On(nodes_)
                   .WithRollout("window", window)
                   .Manifest());
  EXPECT_EQ(
      NodeStates(AwaitNode(stack_, "nightly", "edge-1", "Successful")),
      (StringMap{
          {"edge-1", "Successful"}, {"edge-2", "Pending/OutsideWindow"}, {"edge-3", "Pending/NoTimeZone"}}));
  set_zone("edge-3", "UTC");
  AwaitNode(stack_, "nightly", "edge-3", "Successful");
}

}  // namespace
}  // namespace edgejobs::test
