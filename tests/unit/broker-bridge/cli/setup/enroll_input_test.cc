#include "broker-bridge/cli/setup/enroll_input.h"

#include <gmock/gmock.h>

#include "common/base/json.h"

namespace edgejobs::cli {
namespace {

using testing::HasSubstr;

// The nodes of a list on one line, or the error.
std::string Listed(std::string_view text) {
  const auto list = ParseNodeList(text);
  if (!list) return list.error().message;
  std::string shown;
  for (const ListedNode& node : list->nodes) shown += node.name + Json(node.labels).Dump() + node.time_zone;
  return shown;
}

TEST(NodeList, IsReadAsPeopleAndSpreadsheetsSaveIt) {
  for (const char* text : {
           "a site=oslo tier=1\nb\n",
           "# Shops\r\n\r\n  a, site=oslo,tier=1  # new\r\nb",
           "a;\"site=oslo,tier=1\"\nb;\n;\n",
           "\xEF\xBB\xBFname,site,tier\r\na,oslo,1\r\nb,,\r\n",
           "sep=;\nAll shops;;\n;;\nsite;Node;tier\n\"oslo\"; a ;1\nsite;Node;tier\n;b\n",
           "Name\tLabels\na\tsite=oslo, tier=1\nb\n",
           "name\na site=oslo tier=1\nb\n",
       }) {
    EXPECT_EQ(Listed(text), R"(a{"site":"oslo","tier":"1"}b{})") << text;
  }
  EXPECT_EQ(Listed("a\nnode\n"), "a{}node{}");
}

TEST(NodeList, ATimeZoneIsNotALabel) {
  for (const char* text :
       {"a timeZone=America/New_York site=nyc\nb\n", "name,Time Zone,site\na,America/New_York,nyc\nb,,\n",
        "time_zone;node;labels\nAmerica/New_York;a;site=nyc\n;b\n"}) {
    EXPECT_EQ(Listed(text), R"(a{"site":"nyc"}America/New_Yorkb{})") << text;
  }
  EXPECT_THAT(Listed("name,timezone\na,Berlin\n"), HasSubstr("line 2: timeZone is \"Berlin\""));
  EXPECT_EQ(Listed("a timeZone=UTC time-zone=Europe/Oslo"), "line 1: it has two time zones");
}

TEST(NodeList, AMistakeIsNamedWithItsLine) {
  EXPECT_EQ(Listed("a\n\na\n"), "line 3: a is also on line 1");
  EXPECT_EQ(Listed("a x=1 x=2"), "line 1: the label x has two values");
  EXPECT_EQ(Listed("name,site\n"), "it lists no nodes");
  EXPECT_THAT(Listed("a,oslo\n"), HasSubstr("A table needs a heading"));
  EXPECT_THAT(Listed("name,site\na,New York\n"), HasSubstr("line 2: \"site=New York\" is not a label"));
  EXPECT_THAT(Listed("name,site\na,oslo,bergen\n"), HasSubstr("line 2: \"bergen\" is not KEY=VALUE"));
  EXPECT_THAT(Listed("name,site\n,oslo\n"), HasSubstr("line 2: \"\": a node's name"));
}

}  // namespace
}  // namespace edgejobs::cli
