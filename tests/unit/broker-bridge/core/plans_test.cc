#include <gmock/gmock.h>

#include "tests/unit/broker-bridge/core/script.h"

namespace edgejobs::core {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Plans, OneThatIsWidenedToAFleetOnWhichItFailsStopsAfterElevenNodes) {
  test::Script script;
  const auto add_node = [&](const std::string& node_and_label, const std::string& node) {
    script.Play("node " + node_and_label);
    script.Play("has " + node + " v1.0.0");
  };
  add_node("a staging=true", "a");
  for (int node = 10; node < 50; ++node) add_node(fmt::format("n{}", node), fmt::format("n{}", node));
  for (const char* command : {"plan p {version: v2.0.0, nodeNames: [a]}", "wait 20", "a p-1-upgrade ok",
                              "wait 5", "plan p {version: v2.0.0, labelSelector: {}}", "wait 5"})
    script.Play(command);

  const auto fail = [&](int node) {
    const std::string output = script.Play(fmt::format("n{} p-1-upgrade failed", node));
    return output + script.Play("wait 3");
  };
  for (int node = 10; node < 20; ++node) EXPECT_THAT(fail(node), Not(HasSubstr("stopped early")));
  EXPECT_THAT(fail(20), HasSubstr("stopped early"));
  EXPECT_THAT(fail(21), HasSubstr("plan p revision 1 Stopped"));
}

}  // namespace
}  // namespace edgejobs::core
