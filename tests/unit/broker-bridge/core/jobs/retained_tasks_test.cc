#include "broker-bridge/core/jobs/retained_tasks.h"

#include <gmock/gmock.h>

namespace edgejobs::core {
namespace {

TEST(RetainedTasks, ClearsEachRightBehindItsDismissalUnlessANamesakeWantsIt) {
  Effects effects;
  const Now now;
  const protocol::Topics topics;
  RetainedTasks tasks(effects, now, topics);
  const protocol::JobRef job{protocol::Kind::kImagePrePull, "pull", "uid"};
  for (const char* node : {"a", "wanted", "b"}) {
    tasks.OnDismissing(node, job);
    effects.emplace_back(Send{{node, protocol::Cancel{{job, 1}}}});
  }
  tasks.ClearDismissed([](const std::string& node, const protocol::JobRef&) { return node == "wanted"; });

  std::vector<std::string> order;
  for (const Effect& effect : effects) {
    const auto* clear = std::get_if<ClearTask>(&effect);
    order.push_back(clear != nullptr ? fmt::format("clear {}", topics.NodeOf(clear->topic))
                                     : std::get<Send>(effect).message.node);
  }
  EXPECT_THAT(order, testing::ElementsAre("a", "clear a", "wanted", "b", "clear b"));
}

}  // namespace
}  // namespace edgejobs::core
