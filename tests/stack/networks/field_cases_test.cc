#include <thread>

#include "common/base/clock.h"
#include "tests/support/faults/fixture.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using FieldCases = FaultTest;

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
void ExpectBackoffWithJitter(const std::vector<std::string>& logs) {
  int shortened = 0;
  for (const std::string& log : logs) {
    const std::vector<Duration> gaps = GapsBetween(log, "cannot connect");
    for (size_t i = 0; i < 4; ++i) {
      const int64_t full_ms = 500 << i;
      EXPECT_GE(gaps.at(i).count(), full_ms * 7 / 10) << log;
      if (gaps.at(i).count() < full_ms * 97 / 100) ++shortened;
    }
  }
  EXPECT_GT(shortened, 1);
}

TEST_F(FieldCases, FieldCase15AResultThatIsSwallowedIsSentAgainAndRecordedOnce) {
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

TEST_F(FieldCases, FieldCase16TwentyBrokerKillsNeitherEndNorHangAProgram) {
  // A client backs off further after a connection that was shorter than this.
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
    const Instant asked = ReadClocks().instant;
    rig_.Stop(part);
    EXPECT_LT(ReadClocks().instant - asked, 10s) << part;
    EXPECT_THAT(Log(part), HasSubstr("stopping on SIGTERM"));
  }
  rig_.Heal();
}

TEST_F(FieldCases, FieldCase17AFailedFirstConnectionIsRetriedWithBackoffAndJitter) {
  const Argv programs = Concat(NodeNames(kNodes), {"bridge"});
  for (const std::string& part : programs) rig_.Configure(part, "logLevel", "debug");
  rig_.Kill("broker");
  for (const std::string& part : programs) rig_.Start(part);
  const Instant started = ReadClocks().instant;
  CreateJob();

  std::vector<std::string> logs;
  for (const std::string& part : programs) {
    const auto since_start = [&] {
      const std::string log = Log(part);
      return log.substr(log.find("stopping on SIGTERM"));
    };
    ASSERT_TRUE(Eventually([&] { return Occurrences(since_start(), "cannot connect") >= 5; }));
    logs.push_back(since_start());
  }
  ExpectBackoffWithJitter(logs);
  EXPECT_THAT(StatusOf(stack_, job_)["reason"].String(), HasSubstr("reach the broker"));

  std::this_thread::sleep_for(started + 10s - ReadClocks().instant);
  rig_.Start("broker");
  ExpectJobSucceeds();
}

}  // namespace
}  // namespace edgejobs::test
