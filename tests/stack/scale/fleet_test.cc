#include <gmock/gmock.h>

#include "bench/driver/cases.h"
#include "tests/support/paths.h"

// The benchmark's hard cases, small and untimed, with the grouped status.
namespace edgejobs::bench {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kNodes = 120;

class Fleet : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    rig = std::make_unique<Rig>(test::StackOptions{.only = "bridge"});
    rig->Stack().Configure("bridge", "listedNodesMax", "20");
    rig->StopBridge();
    rig->GrowFleetTo(kNodes);
  }
  static void TearDownTestSuite() { rig.reset(); }

  static inline std::unique_ptr<Rig> rig;
};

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
