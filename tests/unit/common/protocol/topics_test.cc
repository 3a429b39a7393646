#include "common/protocol/topics.h"

#include <gmock/gmock.h>

namespace edgejobs::protocol {
namespace {

TEST(WireName, HasNoDotsAndAtMost63Characters) {
  EXPECT_EQ(WireName("edge-1.site.example"), "edge-1_site_example");
  const std::string longest_kept(63, 'a');
  EXPECT_EQ(WireName(longest_kept), longest_kept);
  EXPECT_THAT(WireName("a." + longest_kept), ::testing::MatchesRegex("a_a{27}__[0-9a-f]{32}"));
  EXPECT_NE(WireName(longest_kept + "x"), WireName(longest_kept + "y"));
}

TEST(Topics, EachMessageHasItsPlace) {
  const Topics topics = Topics::WithPrefix("site/a/").value();
  const RunRef run{{Kind::kNodeUpgrade, "to.v2", "u"}, 1};
  const std::pair<Body, std::string> cases[] = {
      {Task{run}, "tasks/nodeupgradejob/to_v2"},
      {Cancel{run}, "tasks/nodeupgradejob/to_v2"},
      {Close{run}, "tasks/nodeupgradejob/to_v2"},
      {TaskResult{run}, "results/nodeupgradejob/to_v2"},
      {Presence{}, "presence"},
      {Ping{}, "control/down"},
      {Pong{}, "control/up"},
  };
  for (const auto& [body, rest] : cases) {
    const std::string topic = topics.Of({"edge.1", body});
    EXPECT_EQ(topic, "site/a/nodes/edge_1/" + rest);
    EXPECT_EQ(topics.NodeOf(topic), "edge_1");
    EXPECT_EQ(topics.IsTask(topic), rest.starts_with("tasks/"));
  }
}

TEST(Topics, AForeignTopicHasNoNode) {
  for (const char* topic : {"", "edgejobs/v1", "edgejobs/v1/nodes/", "edgejobs/v12/nodes/a/tasks/b/c"}) {
    EXPECT_EQ(Topics().NodeOf(topic), "");
    EXPECT_FALSE(Topics().IsTask(topic));
  }
}

TEST(Topics, APrefixHasNoWildcardOrEmptyLevel) {
  for (const char* prefix : {"", "/a", "a//b", "a/#", "a/+", "$SYS", "a.b"}) {
    EXPECT_FALSE(Topics::WithPrefix(prefix)) << prefix;
  }
}

}  // namespace
}  // namespace edgejobs::protocol
