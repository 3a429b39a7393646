#include <gmock/gmock.h>

#include "bench/driver/cases.h"
#include "bench/driver/distant_broker.h"
#include "bench/driver/flood.h"
#include "bench/driver/plugin_cases.h"
#include "bench/fleet/simulator.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/paths.h"

// The benchmark's hard cases, small and untimed, with the grouped status. Half of the nodes share
// connections.
namespace edgejobs::bench {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kNodes = 120;
constexpr int64_t kNodesPerConnection = 25;

class Fleet : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    rig = std::make_unique<Rig>(test::StackOptions{.only = "bridge"});
    rig->Stack().Configure("bridge", "listedNodesMax", "20");
    rig->StopBridge();
    rig->StartNodesUpTo(kNodes / 2, 1);
    rig->StartNodesUpTo(kNodes, kNodesPerConnection);
    rig->GrowFleetTo(kNodes);
  }
  void SetUp() override { rig->StartBridge(); }
  static void TearDownTestSuite() { rig.reset(); }

  static inline std::unique_ptr<Rig> rig;
};

TEST_F(Fleet, NodesThatShareAConnectionKeepTheirOwnKeys) {
  std::set<std::string> keys;
  for (const auto& [node, key] : rig->PublicKeys()) keys.insert(key.ToText());
  EXPECT_EQ(keys.size(), kNodes);
  EXPECT_EQ(rig->DescribeSharing(), "60 of the nodes share connections, 25 to each");
  const auto is_shared_login = [](const std::string& line) {
    return line.find(fmt::format(" as {}-", kSharedIdentity)) != std::string::npos;
  };
  EXPECT_EQ(std::ranges::count_if(test::Words(rig->Stack().Log("broker"), '\n'), is_shared_login), 3);
  EXPECT_NO_THROW(rig->Time(rig->NewJob()));
}

TEST_F(Fleet, ThePluginShowsAJobAndTheFleet) {
  const JobPlan job = StartLongJob(*rig);
  EXPECT_NO_THROW(TimeFirstFrame(*rig, job));
  EXPECT_NO_THROW(TimeStatus(*rig, job));
  rig->Api().DeleteJobs();
  EXPECT_NO_THROW(TimeNodes(*rig));
}

TEST_F(Fleet, ARetryCompletesARolloutWithStagesAndGroups) {
  EXPECT_EQ(CountNodes(RollOutAndRetry(*rig)["status"], "Successful"), kNodes);
}

TEST_F(Fleet, AWideSpecCompletesAndKeepsTheLease) {
  EXPECT_NO_THROW(TimeWideSpec(*rig));
  rig->Api().DeleteJobs();
}

// At 16 tasks a round trip, the last would leave after 4.8 s.
TEST_F(Fleet, NoNodeTimesOutBehindADistantBroker) {
  DistantBroker broker(*rig);
  broker.Connect(600ms);
  JobPlan job = rig->NewJob();
  job.timeout_seconds = 3;
  EXPECT_NO_THROW(rig->Time(job));
}

TEST_F(Fleet, AFloodFailsNoOtherNodeAndShowsOnItsSender) {
  rig->AwaitOnline(kNodes);
  const NodeIdentity flooder = EnrollFlooder(*rig);
  const Flood flood(*rig, flooder, {.result_bytes = kSteadyFlood.result_bytes, .results = 500});
  rig->Api().Await("the flood", [&] { return flood.Results() == 500; });
  EXPECT_NO_THROW(rig->Time(SmallJob(*rig)));
  EXPECT_TRUE(test::Eventually([&] {
    const Json node = rig->Api().Send(kube::Get(EdgeNodes(), flooder.name));
    return node["status"]["droppedMessages"].Integer() > 0 && node["status"]["lastDropTime"].Exists();
  }));
}

TEST_F(Fleet, ALargeTaskCrossesASlowLinkOnce) {
  constexpr int64_t kNumber = 800'000;
  const test::Stack& stack = rig->Stack();
  test::Proxy link(stack.Env("BROKER"));
  const test::Process node({test::ProgramPath("edgejobs-fleet-sim"), fmt::format("--first={}", kNumber),
                            "--nodes=1", "--broker=mqtts://" + link.Address()},
                           {.environment = stack.Environment()});
  rig->AwaitOnline(kNodes + 1);
  const test::MqttObserver observer(stack,
                                    fmt::format("edgejobs/v1/nodes/{}/tasks/#", SimulatedName(kNumber)));
  link.Trickle(64'000 / 8);

  JobPlan job = rig->NewJobOn({SimulatedName(kNumber)});
  job.images = ImagesFilling(58'000);
  EXPECT_NO_THROW(rig->Time(job));
  observer.CatchUp();
  EXPECT_EQ(observer.OfType("task", job.name).size(), 1);
  // Or the other tests' jobs would select it.
  rig->Api().Send(kube::Delete(EdgeNodes(), SimulatedName(kNumber)));
}

TEST_F(Fleet, AJobOutlivesItsBridgeAndItsBroker) {
  const Json job = SurviveKills(*rig);
  EXPECT_EQ(job["status"]["phase"].String(), "Completed");
  EXPECT_TRUE(job["status"]["nodeGroups"].Exists());
  EXPECT_EQ(CountNodes(job["status"], "Successful"), kNodes);
}

TEST_F(Fleet, EveryFailureIsListedAndTheFirstHundredSayWhy) {
  const Json job = FailEverywhere(*rig);
  EXPECT_EQ(CountNodes(job["status"], "Failure"), kNodes);
  const std::vector<JsonView> in_full = job["status"]["nodeStatus"].Items();
  EXPECT_EQ(in_full.size(), 100);
  for (const JsonView node : in_full) {
    EXPECT_THAT(node["reason"].String(), HasSubstr(node["nodeName"].String() + " cannot pull"));
  }
}

TEST_F(Fleet, ManyJobsAtOnceAllSucceed) { EXPECT_NO_THROW(TimeManyJobs(*rig, 20, 10)); }

TEST_F(Fleet, ASmallJobAndALargeOneBothSucceed) { EXPECT_NO_THROW(TimeSideBySide(*rig)); }

TEST_F(Fleet, AStartUpRewritesNoFinishedJob) {
  TimeStartUp(*rig, 150);
  const Json before = rig->Api().Send(kube::List(Jobs()).MetadataOnly());
  rig->StopBridge();
  rig->StartBridge();
  rig->Time(rig->NewJobOn(Rig::FirstNodes(1)));

  const Json after = rig->Api().Send(kube::List(Jobs()).MetadataOnly());
  std::set<std::string> versions;
  for (const JsonView job : after["items"].Items())
    versions.insert(job["metadata"]["resourceVersion"].String());
  EXPECT_GE(before["items"].Items().size(), 150);
  for (const JsonView job : before["items"].Items()) {
    EXPECT_TRUE(versions.contains(job["metadata"]["resourceVersion"].String()))
        << job["metadata"]["name"].String();
  }
}

TEST_F(Fleet, TheSimulatorLeavesARealDeviceItsName) {
  const test::Stack& stack = rig->Stack();
  stack.MustKubectl({"edgejobs", "enroll", "sim-900000", "--output", stack.Path("real.join")});
  const test::Outcome outcome =
      stack.Run({test::ProgramPath("edgejobs-fleet-sim"), "--first=900000", "--nodes=1"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("a device that is not simulated has this name"));
}

}  // namespace
}  // namespace edgejobs::bench
