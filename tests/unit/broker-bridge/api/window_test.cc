#include "broker-bridge/api/window.h"

#include <gtest/gtest.h>

#include "common/base/yaml.h"

namespace edgejobs::api {
namespace {

Window MakeWindow(std::string_view yaml) { return ReadWindow(ParseYaml(yaml).value()).value(); }
WallTime At(std::string_view text) { return ParseTime(text).value(); }

TEST(Window, BelongsToTheDayOnWhichItOpens) {
  const Window window = MakeWindow("{days: [Fri], startTime: '22:00', endTime: '02:00'}");
  EXPECT_FALSE(window.IsOpen(At("2026-03-06T01:00:00Z")));
  EXPECT_TRUE(window.IsOpen(At("2026-03-06T22:00:00Z")));
  EXPECT_TRUE(window.IsOpen(At("2026-03-07T01:59:59Z")));
  EXPECT_EQ(window.NextChange(At("2026-03-07T02:00:00Z")), At("2026-03-13T22:00:00Z"));
}

TEST(Window, FollowsDaylightSaving) {
  const Window night = MakeWindow("{startTime: '23:00', endTime: '04:00', timeZone: Europe/Berlin}");
  EXPECT_EQ(night.NextChange(At("2026-03-28T12:00:00Z")), At("2026-03-28T22:00:00Z"));
  EXPECT_EQ(night.NextChange(At("2026-03-28T22:00:00Z")), At("2026-03-29T02:00:00Z"));
  EXPECT_EQ(night.NextChange(At("2026-10-24T21:00:00Z")), At("2026-10-25T03:00:00Z"));

  const Window skipped =
      MakeWindow("{days: [sunday], startTime: '02:00', endTime: '03:00', timeZone: Europe/Berlin}");
  EXPECT_EQ(skipped.NextChange(At("2026-03-23T00:00:00Z")), At("2026-04-05T00:00:00Z"));
}

}  // namespace
}  // namespace edgejobs::api
