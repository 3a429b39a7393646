// `watch` and `status` as kubectl runs them, on a real pseudo-terminal and in a pipe.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "tests/support/changes.h"
#include "tests/support/must.h"
#include "tests/support/proxy.h"
#include "tests/support/views/statuses.h"
#include "tests/support/views/terminal.h"

namespace edgejobs::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kGreen = 2;

const Stack& SharedStack() {
  static const Stack stack({.nodes = 2});
  return stack;
}

size_t Occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class Watch : public ::testing::Test {
 protected:
  static Argv Plugin(const Argv& arguments) { return Concat({"kubectl", "edgejobs"}, arguments); }

  Outcome RunPlugin(const Argv& arguments) const { return stack_.Run(Plugin(arguments)); }
  Process InPipe(const Argv& arguments) const {
    return Process(Plugin(arguments), {.environment = stack_.Environment(), .split_output = true});
  }
  Terminal OnTerminal(const Argv& arguments, StringMap environment = {}) const {
    environment.insert(stack_.Environment().begin(), stack_.Environment().end());
    return {Plugin(arguments), environment};
  }

  PrePull Paused(const std::string& name) const {
    return PrePull(name, {stack_.Env("REGISTRY") + "/demo/app:v1"})
        .On({"edge-1"})
        .WithRollout("paused", true);
  }

  const Stack& stack_ = SharedStack();
};

TEST_F(Watch, FollowsARealJobInPlaceAt80Columns) {
  Proxy registry(stack_.Env("REGISTRY"));
  stack_.PushImage("large:v1", 8 << 20);
  registry.Stall(5 << 20);
  stack_.Stop("edge-2");
  AwaitOnline(stack_, "edge-2", false);
  stack_.Apply(PrePull("live", {registry.Address() + "/large:v1"})
                   .On({"edge-1", "edge-2", "stranger"})
                   .With("failureTolerate", "0.5")
                   .Manifest());
  Terminal terminal = OnTerminal({"watch", "live"});
  const std::string screen = terminal.Await("/8.0 MiB");
  EXPECT_THAT(screen, AllOf(ContainsRegex("\nImagePrePullJob live  InProgress · run 1 · [0-9]+s\n"),
                            ContainsRegex("\n  edge-1  Pull   (━)+(─)+ +[0-9]+%  [0-9.]+/8.0 MiB\n"),
                            HasSubstr("  1 NotFound  stranger\n    not found"),
                            HasSubstr("  1 Offline  edge-2\n    the node is offline"),
                            Not(HasSubstr("in progress"))));
  EXPECT_FALSE(terminal.ShowsCursor());
  EXPECT_THAT(RunPlugin({"status", "live", "edge-2"}).out, ContainsRegex("Device: +offline since"));

  terminal.Type("\n\n");
  registry.Pass();
  EXPECT_THAT(terminal.Await("waiting for 1 offline node"), ContainsRegex("until 20.*Z \\(in [45]m"));
  stack_.Start("edge-2");
  EXPECT_EQ(terminal.Wait(), 0);
  EXPECT_THAT(terminal.Screen(),
              AllOf(::testing::StartsWith("$ kubectl edgejobs watch live\nImagePrePullJob live  Completed"),
                    HasSubstr("2 succeeded · 1 failed · 16.0 MiB pulled\n"), Not(HasSubstr("Running"))));
  EXPECT_EQ(Occurrences(terminal.Screen(), "ImagePrePullJob"), 1);
  EXPECT_EQ(terminal.Row(3).front().colour, kGreen);
  EXPECT_TRUE(terminal.ShowsCursor() && terminal.Echoes());
  EXPECT_THAT(RunPlugin({"status", "live", "edge-1"}).out,
              ContainsRegex("large:v1 +present +8.0 MiB +sha256:"));
}

TEST_F(Watch, LeavesTheTerminalSaneWhenSuspendedOrInterrupted) {
  stack_.Apply(Paused("held").Manifest());
  Terminal terminal = OnTerminal({"watch", "held"});
  terminal.Await("1 Paused  edge-1");
  EXPECT_FALSE(terminal.Echoes());
  terminal.Type("\x1a");
  terminal.Until("the echo",
                 [&] { return terminal.Echoes() && terminal.ShowsCursor() && terminal.IsStopped(); });
  terminal.Signal(SIGCONT);
  terminal.Until("a second frame", [&] { return Occurrences(terminal.Screen(), "1 Paused") == 2; });
  terminal.Type("\x03");
  EXPECT_EQ(terminal.Wait(), 128 + SIGINT);
  EXPECT_THAT(terminal.Screen(), HasSubstr("the job is paused\nThe job is still running."));
  EXPECT_TRUE(terminal.ShowsCursor() && terminal.Echoes());

  Terminal bare = OnTerminal({"watch", "held"}, {{"NO_COLOR", "1"}, {"LC_ALL", "C"}});
  EXPECT_THAT(bare.Await("1 Paused"), HasSubstr("-----  0/1 ended"));
  EXPECT_THAT(bare.Output(), Not(ContainsRegex("\x1b\\[[0-9;]*m")));
  EXPECT_TRUE(std::ranges::all_of(bare.Output(), [](unsigned char byte) { return byte < 0x80; }));

  Terminal dumb = OnTerminal({"watch", "held"}, {{"TERM", "dumb"}});
  dumb.Await("edge-1: waiting (Paused)");
  EXPECT_THAT(dumb.Output(), Not(HasSubstr("\x1b")));
}

TEST_F(Watch, PrintsPlainLinesAndFailsWithTheJob) {
  stack_.Apply(ChangeJob::Upgrade("sick", "v3.0.0")
                   .On({"edge-1", "edge-2"})
                   .With("requireConfirmation", true)
                   .Manifest());
  Process watch = InPipe({"watch", "sick"});
  ASSERT_TRUE(watch.EventuallyPrints("2 nodes are waiting for confirmation")) << watch.Output();
  stack_.MustKubectl({"edgejobs", "confirm", "sick"});
  EXPECT_EQ(watch.Wait(), 1);
  EXPECT_THAT(watch.Output(), AllOf(HasSubstr("NodeUpgradeJob sick, run 1: upgrade demo to v3.0.0\n"),
                                    HasSubstr("edge-1: failed (ActionFailed): "),
                                    HasSubstr("s: 1 failed, 1 not started\n"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(Occurrences(watch.Output(), "edge-1: failed"), 1);
  EXPECT_THAT(watch.Errors(), HasSubstr("error: NodeUpgradeJob sick failed: stopped early"));

  EXPECT_THAT(RunPlugin({"status", "sick", "edge-1"}).out,
              ContainsRegex("\nUpgrade +failed .*\nRollBack +succeeded"));
  const Outcome document = RunPlugin({"watch", "sick", "-o", "json"});
  EXPECT_EQ(document.exit_code, 1);
  EXPECT_EQ(Must(Json::Parse(document.out)).Dump(),
            Must(ParseYaml(RunPlugin({"status", "sick", "-o", "yaml"}).out)).Dump());
  EXPECT_THAT(RunPlugin({"status", "sick", "edge-9"}).err, HasSubstr("has no node \"edge-9\""));
}

TEST_F(Watch, EndsAtItsTimeoutOrWhenTheJobIsReplacedOrItMayNotWatch) {
  stack_.Apply(Paused("brief").Manifest());
  Process watch = InPipe({"watch", "brief"});
  ASSERT_TRUE(watch.EventuallyPrints("Paused"));
  const Outcome late = RunPlugin({"watch", "brief", "--timeout", "1s"});
  EXPECT_EQ(late.exit_code, 3);
  EXPECT_THAT(late.err, HasSubstr("has not ended within 1s, and is still running"));

  stack_.MustKubectl({"replace", "--force", "-f", "-"},
                     Paused("brief").WithRollout("paused", false).Manifest());
  EXPECT_EQ(watch.Wait(), 1);
  EXPECT_THAT(watch.Errors(), HasSubstr("was deleted before it ended"));

  stack_.MustKubectl({"create", "serviceaccount", "reader"});
  stack_.MustKubectl({"create", "clusterrole", "reader", "--verb=get", "--resource=ippj,nuj,cuj"});
  stack_.MustKubectl(
      {"create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader"});
  Json config =
      Must(Json::Parse(stack_.MustKubectl({"config", "view", "--minify", "--flatten", "-o", "json"})));
  const Json user = Json::Object({{"token", Trim(stack_.MustKubectl({"create", "token", "reader"}))}});
  config.Set("users", Json::Array({Json(config["users"].At(0)).Set("user", user)}));
  const TempDir files;
  const std::string reader = files.Write("reader", config.Dump());
  ASSERT_TRUE(Eventually([&] {
    return RunPlugin({"status", "brief", "--kubeconfig", reader}).exit_code == 0;
  }));
  stack_.Apply(Paused("guarded").Manifest());
  const Outcome denied = RunPlugin({"watch", "guarded", "--kubeconfig", reader});
  EXPECT_EQ(denied.exit_code, 1);
  EXPECT_THAT(denied.err, HasSubstr("cannot watch ImagePrePullJob guarded"));
}

TEST_F(Watch, WaitsOutAnOldVerdictAMissingBridgeAndAnApiServerRestart) {
  const std::string image = stack_.Env("REGISTRY") + "/late:v1";
  stack_.Apply(PrePull("again", {image}).On({"edge-1"}).Manifest());
  ASSERT_EQ(RunPlugin({"watch", "again"}).exit_code, 1);
  stack_.Stop("bridge");
  stack_.MustKubectl({"edgejobs", "retry", "again"});
  Terminal terminal = OnTerminal({"watch", "again"});
  terminal.Await("again  Pending");
  stack_.PushImage("late:v1");
  terminal.Await("no bridge has picked this up");
  stack_.Kill("apiserver");
  terminal.Await("cannot watch the job");
  stack_.Start("apiserver");
  stack_.Start("bridge");
  EXPECT_EQ(terminal.Wait(), 0);
  EXPECT_THAT(terminal.Screen(), AllOf(HasSubstr("Completed · run 2"), Not(HasSubstr("cannot"))));
}

// No bridge runs, so the status is the test's to write.
class WatchWithoutBridge : public Watch {
 protected:
  void SetUp() override { stack_.Stop("bridge"); }
  void TearDown() override {
    stack_.MustKubectl({"delete", kPrePullJobs, "fleet"});
    stack_.Start("bridge");
  }

  void Store(const api::JobStatus& status) const {
    stack_.MustKubectl({"replace", "--raw",
                        "/apis/operations.kubeedge.io/v1alpha2/imageprepulljobs/fleet/status", "-f", "-"},
                       stack_.Get(kPrePullJobs, "fleet").Set("status", Written(status)).Dump());
  }
};

TEST_F(WatchWithoutBridge, StaysReadableOn10000NodesAndThroughAResize) {
  stack_.Apply(PrePull("fleet", {kShopImage}).With("labelSelector", Json::Object()).Manifest());
  api::JobStatus status = BusyPrePull(10'000);
  for (api::NodeStatus& node : status.nodes) {
    if (node.reason_code == api::ReasonCode::kTimedOut)
      node.reason = "磁盘已满 \x1b[2J" + Join(std::vector<std::string>(40, "磁盘已满"), "");
  }
  Store(status);
  Terminal terminal = OnTerminal({"watch", "fleet"});
  const std::string screen = terminal.Await("7990 succeeded · 110 failed · 200 running · 1700 waiting");
  EXPECT_THAT(
      screen,
      AllOf(HasSubstr("8100/10000 ended\n"),
            ContainsRegex("Running .200.\n  edge-2  Pull [^\n]* 25%  10.0/40.0 MiB\n"),
            HasSubstr("  and 198 more\n"), HasSubstr("and 28 more nodes, for 1 other reason"),
            ContainsRegex("  72 ActionFailed  edge-1, [^\n]* and 67 more\n    as on edge-1: cannot pull"),
            HasSubstr("reset by peer\n"), HasSubstr("  10 TimedOut  edge-50,"),
            HasSubstr("  500 Offline  edge-4,"), HasSubstr("磁盘已满\n")));

  for (size_t node = 0; node < 5; ++node) {
    status.nodes[3 + node * 100].phase = api::NodePhase::kInProgress;
    Store(status);
  }
  EXPECT_EQ(Occurrences(terminal.Await("205 running"), "ImagePrePullJob"), 1);
  EXPECT_LE(terminal.LinesScrolledAway(), 1) << "only the prompt may go";

  terminal.Resize(14, 50);
  EXPECT_THAT(terminal.Await("8100/10000 ended"),
              AllOf(HasSubstr("Failed (110)"), HasSubstr("Waiting (1695)")));
  terminal.Resize(40, 120);
  EXPECT_EQ(Occurrences(terminal.Await("keeps the details of only its first nodes"), "Failed (110)"), 1);

  EXPECT_EQ(Occurrences(RunPlugin({"status", "fleet", "-o", "wide"}).out, "\nedge-"), 10'000);
}

}  // namespace
}  // namespace edgejobs::test
