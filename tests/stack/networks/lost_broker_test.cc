#include <thread>

#include "tests/support/faults/fixture.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using LostBroker = FaultTest;

// The times between the lines of `log` that contain `text`. A line starts "2026-03-01T12:00:00.123Z".
std::vector<Duration> GapsBetween(const std::string& log, std::string_view text) {
  std::vector<Duration> gaps;
  std::optional<WallTime> previous;
  for (const std::string& line : Words(log, '\n')) {
    if (line.find(text) == std::string::npos) continue;
    const WallTime time =
        ParseTime(line.substr(0, 24)).value() + Duration(ParseInteger(line.substr(20, 3)).value());
    if (previous) gaps.push_back(time - *previous);
    previous = time;
  }
  return gaps;
}

// Waits of 0.5, 1, 2 and 4 s, each shortened by up to a quarter. Load can only lengthen them.
void ExpectBackoff(const std::string& log) {
  const std::vector<Duration> gaps = GapsBetween(log, "cannot connect");
  for (size_t i = 0; i < 4; ++i) EXPECT_GE(gaps.at(i).count(), (500 << i) * 7 / 10) << log;
}

TEST_F(LostBroker, AResultThatIsSwallowedIsSentAgainAndRecordedOnce) {
  Proxy link(stack_.Env("BROKER"));
  rig_.SetBroker("edge-1", "addresses", Json::Array({"mqtts://" + link.Address()}));
  rig_.Configure("edge-1", "logLevel", "debug");
  rig_.Start("edge-1");
  CreateStalledJob({"edge-1"});

  link.Swallow();
  registry_.Pass();
  ASSERT_TRUE(Eventually([&] { return stack_.HasImage("edge-1", image_); }));
  const int requests = registry_.Requests();
  ASSERT_TRUE(EventuallyLogs("edge-1", "/results/", Occurrences(Log("edge-1"), "/results/") + 1));
  EXPECT_EQ(StateOf(NodeOf(StatusOf(stack_, job_), "edge-1")), "InProgress");
  link.Pass();

  ExpectJobSucceeds();
  EXPECT_EQ(registry_.Requests(), requests);
  EXPECT_GT(link.Connections(), 1);
}

TEST_F(LostBroker, TwentyBrokerKillsNeitherEndNorHangAProgram) {
  // Paces the kills. After each connection that is shorter than this, a client backs off further.
  constexpr Duration kSettled = 2s;
  const Argv programs = Concat(NodeNames(kNodes), {"bridge"});
  CreateStalledJob();
  for (int round = 0; round < 10; ++round) {
    const std::string job = fmt::format("round-{}", round);
    std::this_thread::sleep_for(kSettled);
    stack_.Apply(PrePull(job, {stack_.Env("REGISTRY") + "/demo/app:v1"}).On(NodeNames(kNodes)).Manifest());
    ASSERT_TRUE(Eventually([&] {
      return std::ranges::any_of(rig_.Observer().Recent(), [&](const SeenMessage& seen) {
        return seen.topic.ends_with("/results/imageprepulljob/" + job);
      });
    }));
    // The first kill falls among that job's reports, and the second among the reconnects.
    for (int kill = 0; kill < 2; ++kill) {
      rig_.Kill("broker");
      rig_.Start("broker");
    }
  }
  registry_.Pass();
  ExpectJobSucceeds();
  for (int round = 0; round < 10; ++round) AwaitPhase(stack_, fmt::format("round-{}", round), "Completed");

  rig_.Kill("broker");
  for (const std::string& part : programs) {
    // The script says so if it has to kill the part.
    EXPECT_EQ(stack_.Run({SourcePath("scripts/stack"), "stop", part, "--dir", stack_.Path("")}).err, "");
    rig_.Stop(part);
    EXPECT_THAT(Log(part), HasSubstr("stopping on SIGTERM"));
  }
  rig_.Heal();
}

TEST_F(LostBroker, AFailedFirstConnectionIsRetriedWithBackoff) {
  const Argv programs = Concat(NodeNames(kNodes), {"bridge"});
  for (const std::string& part : programs) rig_.Configure(part, "logLevel", "debug");
  rig_.Kill("broker");
  for (const std::string& part : programs) rig_.Start(part);
  CreateJob();

  for (const std::string& part : programs) {
    const auto since_start = [&] {
      const std::string log = Log(part);
      return log.substr(log.find("stopping on SIGTERM"));
    };
    ASSERT_TRUE(Eventually([&] { return Occurrences(since_start(), "cannot connect") >= 5; }));
    ExpectBackoff(since_start());
  }
  EXPECT_THAT(StatusOf(stack_, job_)["reason"].String(), HasSubstr("reach the broker"));

  rig_.Start("broker");
  ExpectJobSucceeds();
}

}  // namespace
}  // namespace edgejobs::test
