#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/frame.h"
#include "broker-bridge/cli/views/line_printer.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/yaml.h"
#include "tests/support/must.h"
#include "tests/support/process.h"
#include "tests/support/views/statuses.h"

namespace edgejobs::cli {
namespace {

using api::JobStatus;
using api::NodePhase;
using api::ReasonCode;
using protocol::Action;
using protocol::Kind;
using test::BusyPrePull;
using test::Must;
using test::Written;
using ::testing::HasSubstr;
using ::testing::Not;

const WallTime kNow = *ParseTime("2026-03-01T12:01:05Z");

JobView View(const Json& status, Kind kind = Kind::kImagePrePull, std::string_view spec = "{}",
             int generation = 1) {
  return ViewOf(kind,
                Json::Object({{"metadata", Json::Object({{"name", "shop"}, {"generation", generation}})},
                              {"spec", Must(ParseYaml(spec))},
                              {"status", status}}));
}

std::string Frame(const JobView& view, size_t height = 23, const Display& display = {.width = 79}) {
  return DrawFrame(view, {display, height, kNow});
}

JobStatus FailedFor(const std::vector<std::string>& reasons) {
  JobStatus status = BusyPrePull(0);
  for (const std::string& reason : reasons) {
    status.nodes.push_back({.name = fmt::format("edge-{}", status.nodes.size() + 1),
                            .phase = NodePhase::kFailure,
                            .reason_code = ReasonCode::kActionFailed,
                            .reason = reason});
  }
  return status;
}

TEST(Frame, ShowsARunningJob) {
  EXPECT_EQ(Frame(View(Written(BusyPrePull(50)))), R"(ImagePrePullJob shop  InProgress, run 1, 1m05s
pull registry.example/shop:v2
####################################xxxx>>>-----------------------  31/50 ended
29 succeeded, 2 failed, 2 running, 17 waiting, 30.0 MiB pulled

Running (2)
  edge-2  Pull   ##########------------------------------  25%  10.0/40.0 MiB
  edge-3  Pull   ####################--------------------  50%  20.0/40.0 MiB

Failed (2)
  1 ActionFailed  edge-1
    cannot pull registry.example/shop:v2: read tcp
    10.0.0.7:30001->10.1.0.1:443: connection reset by peer
  1 TimedOut  edge-50
    the node timed out: it made no progress for 300 s

Waiting (17)
  5 Offline  edge-4, edge-5, edge-6, edge-7, edge-8
    the node is offline; waiting for it to connect
  12 Queued  edge-9, edge-10, edge-11, edge-12, edge-13, edge-14 and 6 more
)");
}

TEST(Frame, IsTheSameForEveryFormOfAStatus) {
  const JobStatus status = BusyPrePull(250);
  const std::string listed = Frame(View(Written(status)));
  const JobView grouped = View(Written(status, {.listed_nodes_max = 10}));
  ASSERT_TRUE(grouped.grouped);
  EXPECT_EQ(Frame(grouped), listed);
  EXPECT_EQ(Frame(View(Written(status, {.v1alpha1 = true}))), listed);
}

TEST(Frame, FitsAnyWindowWhateverDevicesSay) {
  JobStatus status = BusyPrePull(300);
  status.nodes[0].reason =
      "\x1b[2J\r\n\xc2\x9b"
      "31m\xe2\x80\xae 磁盘已满 e\xcc\x81 🚀 " +
      std::string(900, 'x');
  status.nodes[1].name = std::string(253, 'a');
  status.nodes[3].name = "节点节点节点节点节点节点节点节点节点节点节点节点";
  const JobView view = View(Written(status));
  for (const size_t width : {1, 4, 19, 40, 79, 200}) {
    for (const size_t height : {1, 5, 12, 23, 70}) {
      const Display display{.width = width, .symbols = true};
      const std::string frame = Frame(view, height, display);
      EXPECT_LE(std::ranges::count(frame, '\n'), height);
      for (const std::string& line : test::Words(frame, '\n'))
        EXPECT_LE(WidthOf(line, display), width) << line;
      for (const char* control : {"\x1b", "\r", "\xc2\x9b", "\xe2\x80\xae"})
        EXPECT_THAT(frame, Not(HasSubstr(control)));
    }
  }
  EXPECT_THAT(Frame(view), HasSubstr("磁盘已满"));
  EXPECT_THAT(Frame(view, 23, {.width = 79, .ascii_only = true}), HasSubstr("???? e? ?"));
  EXPECT_EQ(Fit("磁盘已满", 6, {.symbols = true}), "磁…满 ");
}

TEST(Frame, CountsWhatDoesNotFitAndKeepsTheEndOfALongReason) {
  std::vector<std::string> reasons;
  for (int code = 0; code < 40; ++code)
    reasons.push_back(fmt::format("cannot pull: {}: code {}", std::string(900, 'x'), code));
  const std::string frame = Frame(View(Written(FailedFor(reasons))), 12);
  EXPECT_THAT(frame, HasSubstr("x: code 0\n"));
  EXPECT_THAT(frame, HasSubstr("and 39 more nodes, for 39 other reasons"));
}

TEST(Frame, ShowsAnUpgradesStageWaitAndRollback) {
  JobStatus status = BusyPrePull(0);
  status.work.task = {.target = "demo", .version = "v2.0.0"};
  status.stage.number = 1;
  status.reason = "waiting for stage 1 to soak, until 2026-03-01T12:11:05Z";
  status.waiting_until = kNow + 10min;
  status.nodes = {{.name = "a",
                   .phase = NodePhase::kInProgress,
                   .hold = {{Action::kBackUp}},
                   .progress = {{{Action::kCheck, true}}}},
                  {.name = "b", .phase = NodePhase::kInProgress, .progress = {{{Action::kUpgrade, false}}}},
                  {"c", NodePhase::kPending, ReasonCode::kLaterStage},
                  {"d", NodePhase::kPending, ReasonCode::kConfirmation}};
  const JobView view = View(Written(status, {.kind = Kind::kNodeUpgrade}), Kind::kNodeUpgrade,
                            "rollout: {stages: [{nodes: 2}]}");
  EXPECT_EQ(Frame(view), R"(NodeUpgradeJob shop  InProgress, run 1, stage 1 of 2, 1m05s
upgrade demo to v2.0.0
>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>----------------------------------  0/4 ended
2 running, 2 waiting
waiting for stage 1 to soak, until 2026-03-01T12:11:05Z (in 10m00s)

Running (2)
  a  BackUp    ####################--------------------  50%
  b  RollBack  #######################################-  99%

Waiting (2)
  1 WaitingConfirmation  d
    waiting for confirmation: run kubectl edgejobs confirm, or
    edgejobs-edgecore confirm on the device
  1 LaterStage  c
)");
  EXPECT_THAT(ReasonOf(view, kNow + 1h), HasSubstr("(50m00s ago: is a bridge running?)"));
}

TEST(Frame, PutsANodeThatHasGoneQuietFirst) {
  JobStatus status = BusyPrePull(3);
  JobView earlier = View(Written(status));
  TrackUnchangedNodes({}, kNow - 40s, earlier);
  status.nodes[1].progress.images[0].bytes += 1;
  JobView view = View(Written(status));
  TrackUnchangedNodes(earlier, kNow, view);
  EXPECT_THAT(Frame(view), ::testing::ContainsRegex("edge-3 [^\n]*50%  quiet for 40s\n  edge-2 [^\n]*MiB\n"));
}

TEST(ReasonGroups, OverlookWhatIsParticularToANode) {
  const auto groups = [](const std::string& first, const std::string& second) {
    return View(Written(FailedFor({first, second}))).failures.size();
  };
  EXPECT_EQ(groups("no route from edge-1.", "no route from edge-2."), 1);
  EXPECT_EQ(groups("dial tcp 10.0.0.5:443: refused", "dial tcp 192.168.10.77:5000: refused"), 1);
  EXPECT_EQ(groups("lookup on [fe80::1]:53: timeout", "lookup on [2001:db8::5]:53: timeout"), 1);
  EXPECT_EQ(groups("91.2% of /var is in use", "100.0% of /var is in use"), 1);
  EXPECT_EQ(groups("x509: 1970-01-01T00:00:09Z is too early", "x509: 2019-05-01T10:00:00+02:00 is too early"),
            1);
  EXPECT_EQ(groups("container 0123456789abcdef uses it", "container fedcba9876543210 uses it"), 1);
  EXPECT_EQ(groups("status 401", "status 503"), 2);
  EXPECT_EQ(groups("cannot pull app:1.2", "cannot pull app:1.3"), 2);
  EXPECT_EQ(groups("no route from edge-10", "no route from edge-20"), 2);
}

TEST(JobView, AVerdictFromBeforeAnEditIsNone) {
  JobStatus status = FailedFor({"full"});
  status.phase = api::JobPhase::kFailure;
  EXPECT_EQ(View(Written(status)).phase, ViewPhase::kFailure);
  const JobView edited = View(Written(status), Kind::kImagePrePull, "{}", 2);
  EXPECT_EQ(JobDocument(edited)["phase"].String(), "Pending");
  EXPECT_TRUE(edited.AwaitsBridge());
  EXPECT_TRUE(LinePrinter(false).LinesFor(edited, kNow).empty());
}

TEST(JobView, AConfigChangeNamesItsFieldsButNotTheirValues) {
  const JobView view = View(Json(), Kind::kConfigUpdate, "{nodeNames: [a], updateFields: {hub.token: hush}}");
  EXPECT_EQ(Frame(view),
            "ConfigUpdateJob shop  Pending\nset hub.token in the config of the default target\nwaiting for a "
            "bridge to pick the job up\n");
}

TEST(JobView, ReadsWhatKubeEdgeWrote) {
  const Json v1alpha1 = Must(ParseYaml(R"({state: Failed, reason: too many, status: [
      {nodeStatus: {nodeName: a, state: Successful}}, {nodeStatus: {nodeName: b, state: Failed, reason: full}},
      {nodeStatus: {nodeName: c, state: Pulling}}]})"));
  const JobView old = View(v1alpha1);
  EXPECT_EQ(old.phase, ViewPhase::kFailure);
  EXPECT_THAT(old.counts, ::testing::ElementsAre(1, 1, 1, 0, 0));
  EXPECT_THAT(Frame(old), ::testing::AllOf(HasSubstr("KubeEdge began"), HasSubstr("  b\n    full\n")));
  EXPECT_EQ(View(v1alpha1, Kind::kImagePrePull, "rollout: {retry: 1}", 2).phase, ViewPhase::kPending);

  const JobView rolled_back =
      View(Must(ParseYaml(R"({phase: Completed, nodeStatus: [{nodeName: a, phase: Successful,
      actionFlow: [{action: Upgrade, status: "False", reason: sick}, {action: RollBack, status: "True"}]}]})")),
           Kind::kNodeUpgrade);
  ASSERT_EQ(rolled_back.failures.size(), 1);
  EXPECT_EQ(rolled_back.failures[0].reason, "sick");
}

TEST(LinePrinter, TellsOnlyWhatChanged) {
  JobStatus status = BusyPrePull(9);
  LinePrinter printer(false);
  const auto tell = [&](Duration later) {
    return Render(printer.LinesFor(View(Written(status)), kNow + later), {});
  };
  EXPECT_EQ(tell(0s), R"(ImagePrePullJob shop, run 1: pull registry.example/shop:v2
edge-2, edge-3: running Pull
edge-4, edge-5, edge-6, edge-7, edge-8: waiting (Offline): the node is offline; waiting for it to connect
edge-1: failed (ActionFailed): cannot pull registry.example/shop:v2: read tcp 10.0.0.7:30001->10.1.0.1:443: connection reset by peer
InProgress: 1 failed, 2 running, 6 waiting, 30.0 MiB pulled
)");
  EXPECT_EQ(tell(1min), "");
  status.nodes[1].progress.images[0].bytes *= 2;
  EXPECT_EQ(tell(61s), "");
  EXPECT_EQ(tell(71s), "InProgress: 1 failed, 2 running, 6 waiting, 40.0 MiB pulled\n");
  status.nodes[1].phase = NodePhase::kSuccessful;
  EXPECT_THAT(tell(72s), ::testing::StartsWith("edge-2: succeeded\nInProgress: 1 succeeded,"));
}

TEST(LinePrinter, IsBoundedUnlessAskedForEveryNode) {
  std::vector<std::string> reasons;
  for (int code = 0; code < 500; ++code) reasons.push_back(fmt::format("code {}", code));
  const JobView view = View(Written(FailedFor(reasons)));
  EXPECT_THAT(Render(LinePrinter(false).LinesFor(view, kNow), {}), HasSubstr("code 19\nand 480 more nodes"));
  EXPECT_THAT(Render(LinePrinter(true).LinesFor(view, kNow), {}),
              HasSubstr("edge-500: failed (ActionFailed): code 499\n"));
}

TEST(Details, SayWhatAGroupedStatusKnowsOfANode) {
  const JobView view = View(Written(BusyPrePull(10'000)));
  const auto describe = [&](const char* name) {
    return DescribeNode(view, *FindNode(view, name), {}, kNow, {});
  };
  EXPECT_THAT(describe("edge-101"), ::testing::ContainsRegex("Pull +failed +- +cannot pull .* 10.0.1.7"));
  EXPECT_THAT(
      describe("edge-9901"),
      ::testing::AllOf(HasSubstr("ActionFailed"), HasSubstr("keeps no actions"), Not(HasSubstr("ACTION"))));
  EXPECT_EQ(FindNode(view, "edge-01"), nullptr);
}

TEST(Documents, KeepTheirShape) {
  const JobView view = View(Written(BusyPrePull(2)));
  EXPECT_EQ(WriteYaml(JobDocument(view)), R"(bytes: 10485760
cancelled: false
completionTime: ~
counts:
  failed: 1
  running: 1
  skipped: 0
  succeeded: 0
  total: 2
  waiting: 0
failures:
  - nodes:
      - edge-1
    reason: "cannot pull registry.example/shop:v2: read tcp 10.0.0.7:30001->10.1.0.1:443: connection reset by peer"
    reasonCode: ActionFailed
formatVersion: 1
kind: ImagePrePullJob
name: shop
nodes:
  - action: ~
    bytes: 0
    detailed: true
    name: edge-1
    percent: ~
    phase: Failure
    reason: "cannot pull registry.example/shop:v2: read tcp 10.0.0.7:30001->10.1.0.1:443: connection reset by peer"
    reasonCode: ActionFailed
    stage: 0
    state: failed
    totalBytes: 0
    transfer:
      note: ""
      peerBytes: 0
      registryBytes: 0
      savedBytes: 0
  - action: Pull
    bytes: 10485760
    detailed: true
    name: edge-2
    percent: 25
    phase: InProgress
    reason: ""
    reasonCode: ""
    stage: 0
    state: running
    totalBytes: 41943040
    transfer:
      note: ""
      peerBytes: 0
      registryBytes: 0
      savedBytes: 0
notes:
  []
phase: InProgress
plan: ""
reason: ""
restored: false
run: 1
stage: 0
stages: 0
startTime: "2026-03-01T12:00:00Z"
transfer:
  peerBytes: 0
  registryBytes: 0
  savedBytes: 0
uid: ""
upToDate: true
waiting:
  []
waitingUntil: ~
)");
  EXPECT_EQ(NodeDocument(view, view.nodes[1], {})["node"]["imageStatus"].At(0)["totalBytes"].Integer(),
            40 << 20);
}

}  // namespace
}  // namespace edgejobs::cli
