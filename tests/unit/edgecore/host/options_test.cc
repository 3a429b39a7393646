#include "edgecore/host/options.h"

#include <gmock/gmock.h>

namespace edgejobs::edgecore {
namespace {

using testing::ElementsAre;

TEST(ConfigFlag, IsTheOneThatTheParserReads) {
  EXPECT_EQ(ConfigIn({"--config", "a", "--config", "b"}), "b");
  EXPECT_EQ(ConfigIn({"--config", "a", "--validate", "--config=b"}), "b");
  EXPECT_EQ(ConfigIn({"--config=a", "--join", "--config=b"}), "a");
  EXPECT_EQ(ConfigIn({"--config"}), "");
  EXPECT_EQ(ConfigIn({}), "");
}

TEST(ConfigFlag, IsReplacedWhereTheParserReadsIt) {
  EXPECT_THAT(WithConfig({"--config=a", "--config", "b"}, "c"), ElementsAre("--config=a", "--config", "c"));
  EXPECT_THAT(WithConfig({"--config=a", "--join", "--config=b"}, "c"),
              ElementsAre("--config=c", "--join", "--config=b"));
  EXPECT_THAT(WithConfig({"--config"}, "c"), ElementsAre("--config"));
  EXPECT_THAT(WithConfig({"--validate"}, "c"), ElementsAre("--validate"));
}

}  // namespace
}  // namespace edgejobs::edgecore
