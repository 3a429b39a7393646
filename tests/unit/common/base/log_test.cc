#include "common/base/log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/json.h"
#include "common/base/time.h"
#include "tests/support/must.h"

namespace edgejobs::log {
namespace {

using test::Must;
using ::testing::EndsWith;

class LogTest : public ::testing::Test {
 protected:
  LogTest() { Must(SetLevel("info")); }

  void TearDown() override {
    Must(SetFormat("text"));
    KeepRecent(0);
  }

  static std::string Written(Level level, std::string_view text) {
    ::testing::internal::CaptureStderr();
    Write(level, text);
    return ::testing::internal::GetCapturedStderr();
  }
};

TEST_F(LogTest, TextCannotForgeALine) {
  EXPECT_THAT(Written(Level::kInfo, "a\nb\x1b[2J"), EndsWith("Z info    a b [2J\n"));
  EXPECT_EQ(Written(Level::kDebug, "quiet"), "");
}

TEST_F(LogTest, ALineStartsWithTheTimeInMilliseconds) {
  EXPECT_THAT(Written(Level::kWarning, "late"),
              ::testing::MatchesRegex("[0-9-]{10}T[0-9:]{8}\\.[0-9]{3}Z warning late\n"));
}

TEST_F(LogTest, ALevelHidesOnlyThoseBelowIt) {
  Must(SetLevel("WARN"));
  EXPECT_FALSE(Enabled(Level::kInfo));
  EXPECT_TRUE(Enabled(Level::kWarning));
  EXPECT_TRUE(Enabled(Level::kError));
}

TEST_F(LogTest, JsonIsOneObjectALineWhateverTheText) {
  Must(SetFormat("json"));
  const std::string line = Written(Level::kWarning, "\"},\\ %v {} Zürich\n\xff");
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  const Json object = Must(Json::Parse(line));
  EXPECT_EQ(object.View().Members().size(), 3);
  EXPECT_TRUE(ParseTime(object["time"].String())) << line;
  EXPECT_EQ(object["level"].String(), "warning");
  EXPECT_EQ(object["msg"].String(), "\"},\\ %v {} Zürich \uFFFD");
}

TEST_F(LogTest, RecentLinesAreTheNewestThatFitAndStayText) {
  Must(SetFormat("json"));
  KeepRecent(70);
  for (const char* text : {"one", "two", "three"}) Written(Level::kError, text);
  EXPECT_THAT(Recent(), ::testing::ElementsAre(EndsWith("error   two"), EndsWith("error   three")));
}

}  // namespace
}  // namespace edgejobs::log
