#include "common/base/text.h"

#include <gtest/gtest.h>

#include "common/base/time.h"

namespace edgejobs {
namespace {

TEST(Shorten, CutsAtACharacterBoundary) {
  EXPECT_EQ(Shorten("short", 5), "short");
  EXPECT_EQ(Shorten("aéééé", 7), "aé...");
  EXPECT_EQ(Shorten("abcdef", 2), "");
}

TEST(IsObjectName, TakesWhatKubernetesTakes) {
  for (const std::string& name :
       {std::string("a"), std::string("edge-1.site.example"), std::string(253, 'a')}) {
    EXPECT_TRUE(IsObjectName(name)) << name;
  }
  for (const char* name : {"", "a..b", ".a", "a-", "A", "a_b", "a/b", "+", "#"}) {
    EXPECT_FALSE(IsObjectName(name)) << name;
  }
  EXPECT_FALSE(IsObjectName(std::string(254, 'a')));
}

TEST(ParseTime, TakesOffsetsAndFractions) {
  EXPECT_EQ(FormatTime(ParseTime("2026-03-01T13:30:00.25+01:30").value()), "2026-03-01T12:00:00Z");
  EXPECT_EQ(FormatTime(ParseTime("1970-01-01T00:00:05Z").value()), "1970-01-01T00:00:05Z");
  EXPECT_FALSE(ParseTime("2026-03-01"));
  EXPECT_FALSE(ParseTime("2026-03-01T12:00:00Z and more"));
}

TEST(Text, PercentDecodeLeavesABrokenEscape) {
  EXPECT_EQ(PercentDecode("a%20b%2d%2D"), "a b--");
  EXPECT_EQ(PercentDecode("%zz 100% %2"), "%zz 100% %2");
}

}  // namespace
}  // namespace edgejobs
