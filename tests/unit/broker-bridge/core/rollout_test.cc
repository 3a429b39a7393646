#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "broker-bridge/api/window.h"
#include "broker-bridge/core/jobs/write_budget.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "tests/support/paths.h"
#include "tests/unit/broker-bridge/core/script.h"

namespace edgejobs::core {
namespace {

// A scenario is a text file of comments, commands, and each command's output, indented. To record new output,
// run this test with EDGEJOBS_RECORD=1 and read the difference.
TEST(Scenarios, GiveTheirRecordedOutput) {
  int played = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(test::SourcePath("tests/unit/broker-bridge/core/scenarios"))) {
    const std::string recorded = ReadFile(file.path()).value();
    test::Script script;
    std::string transcript;
    for (const std::string_view line : Split(Trim(recorded), '\n')) {
      if (line.starts_with(' ')) continue;
      transcript.append(line).append("\n");
      if (!line.empty() && !line.starts_with('#')) transcript += script.Play(std::string(line));
    }
    EXPECT_EQ(transcript, recorded) << file.path();
    if (std::getenv("EDGEJOBS_RECORD") != nullptr) {
      ASSERT_TRUE(ReplaceFile(file.path(), transcript, kPublicFile));
    }
    ++played;
  }
  EXPECT_GT(played, 0);
}

TEST(Superseding, AJobWithNoRoomToListTheNodesStopsAndChangesNoLateOne) {
  test::Script script;
  script.Play("node a");
  script.Play(
      fmt::format("apply upgrade-old {{version: v2.0.0, labelSelector: {{}}, rollout: {{continuous: true}}, "
                  "padding: {}}}",
                  std::string(size_t{610} << 10, 'x')));
  script.Play("a upgrade-old ok");
  std::string names = "a, late";
  for (int node = 0; node < 4000; ++node) names += fmt::format(", n{}", node);
  script.Play(
      fmt::format("apply upgrade-new {{version: v1.0.0, nodeNames: [{}], failureTolerate: '1'}}", names));
  std::string output = script.Play("a upgrade-new ok");
  for (const char* command : {"wait 5", "node late", "wait 5", "restart", "wait 5"})
    output += script.Play(command);
  EXPECT_TRUE(output.find("superseded more nodes than its status can list") != std::string::npos);
  EXPECT_TRUE(output.find("task to late") == std::string::npos);
}

TEST(Tolerance, RoundsToItsOwnDecimals) {
  const std::tuple<const char*, size_t, size_t, bool> rows[] = {
      {"0.1", 1, 10, false},  {"0.1", 2, 10, true},    {"0.33", 1, 3, false},  {"0.333", 1, 3, false},
      {"0.125", 1, 8, false}, {"0.12", 1, 8, true},    {"0", 1, 20000, true},  {"0", 0, 1, false},
      {"1", 5, 5, false},     {"10%", 1, 10, false},   {"12.5%", 1, 8, false}, {" 0.1", 11, 100, true},
      {".5", 1, 2, false},    {"0.001", 2, 1000, true}};
  for (const auto& [text, failed, total, exceeded] : rows) {
    EXPECT_EQ(Tolerance::Parse(text).value().ExceededBy(failed, total), exceeded)
        << text << " " << failed << "/" << total;
  }
  for (const char* text : {"", "%", "1.1", "101%", "-0.1", "0,1", "1e-1", "0.1.2", "99999999999999999999"}) {
    EXPECT_FALSE(Tolerance::Parse(text)) << text;
  }
}

api::Window MakeWindow(std::string_view yaml) { return api::ReadWindow(ParseYaml(yaml).value()).value(); }
WallTime At(std::string_view text) { return ParseTime(text).value(); }

TEST(Window, BelongsToTheDayOnWhichItOpens) {
  const api::Window window = MakeWindow("{days: [Fri], startTime: '22:00', endTime: '02:00'}");
  EXPECT_FALSE(window.IsOpen(At("2026-03-06T01:00:00Z")));
  EXPECT_TRUE(window.IsOpen(At("2026-03-06T22:00:00Z")));
  EXPECT_TRUE(window.IsOpen(At("2026-03-07T01:59:59Z")));
  EXPECT_EQ(window.NextChange(At("2026-03-07T02:00:00Z")), At("2026-03-13T22:00:00Z"));
}

TEST(Window, FollowsDaylightSaving) {
  const api::Window night = MakeWindow("{startTime: '23:00', endTime: '04:00', timeZone: Europe/Berlin}");
  EXPECT_EQ(night.NextChange(At("2026-03-28T12:00:00Z")), At("2026-03-28T22:00:00Z"));
  EXPECT_EQ(night.NextChange(At("2026-03-28T22:00:00Z")), At("2026-03-29T02:00:00Z"));
  EXPECT_EQ(night.NextChange(At("2026-10-24T21:00:00Z")), At("2026-10-25T03:00:00Z"));

  const api::Window skipped =
      MakeWindow("{days: [sunday], startTime: '02:00', endTime: '03:00', timeZone: Europe/Berlin}");
  EXPECT_EQ(skipped.NextChange(At("2026-03-23T00:00:00Z")), At("2026-04-05T00:00:00Z"));
}

TEST(WriteBudget, LetsASmallJobPassALargeOneWithoutStarvingIt) {
  WriteBudget budget({.bytes_per_second = 1000, .burst_bytes = 10'000});
  const protocol::JobRef large{.uid = "large"};
  const protocol::JobRef small{.uid = "small"};
  Instant now(1h);
  ASSERT_EQ(budget.Grant({{&large, 10'000}}, 8, now).size(), 1U);

  std::map<std::string, size_t> written;
  for (const Instant end = now + 100s; now < end; now += 50ms) {
    for (const auto& grant : budget.Grant({{&large, 5000}, {&small, 100}}, 8, now)) {
      EXPECT_TRUE(!written.empty() || grant.job == &small);
      written[grant.job->uid] += grant.bytes;
    }
  }
  EXPECT_LE(written["large"] + written["small"], 100'000U);
  EXPECT_GE(written["large"], 45'000U);
  EXPECT_GE(written["small"], 45'000U);
}

}  // namespace
}  // namespace edgejobs::core
