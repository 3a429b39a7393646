#include <gmock/gmock.h>

#include "tests/unit/edgecore/runner/runner_host.h"

namespace edgejobs::runner {
namespace {

protocol::Task TaskThatRequires(std::vector<std::string> requirements) {
  return {test::RunnerHost::RunOf("a"),
          protocol::WithNewerAgentCheck(
              {.check_items = {"disk"}, .images = {"app"}, .requirements = std::move(requirements)})};
}

TEST(Requirements, AreEchoedToTheEndAndAfterARestart) {
  test::RunnerHost host;
  EXPECT_THAT(host.presence.capabilities, testing::Contains("MinFreeDisk"));
  EXPECT_EQ(host.Receive(TaskThatRequires({"MinFreeDisk"})), "save a; start a Check");
  host.End("a", protocol::Action::kCheck);
  host.Wake();
  EXPECT_THAT(host.result.requirements_met, testing::ElementsAre("MinFreeDisk"));
  host.End("a", protocol::Action::kPull);
  EXPECT_EQ(host.Restart(), "presence; send a Successful Check Pull");
  EXPECT_THAT(host.result.requirements_met, testing::ElementsAre("MinFreeDisk"));
}

TEST(Requirements, OneThatTheAgentLacksIsRefusedAndNotEchoed) {
  test::RunnerHost host;
  EXPECT_EQ(host.Receive(TaskThatRequires({"MinFreeDisk", "Teleport"})), "save a; send a Failure");
  EXPECT_THAT(host.result.requirements_met, testing::ElementsAre("MinFreeDisk"));
  EXPECT_THAT(host.result.reason, testing::HasSubstr("lacks Teleport"));
}

TEST(Requirements, AnAgentThatWasRolledBackFailsWhatOnlyTheNewerOneCouldDo) {
  test::RunnerHost host;
  host.Receive(TaskThatRequires({"MinFreeDisk"}));
  host.settings.capabilities = {};
  EXPECT_THAT(host.Restart(),
              testing::AllOf(testing::EndsWith("send a Failure"), testing::Not(testing::HasSubstr("start"))));
  EXPECT_THAT(host.result.requirements_met, testing::IsEmpty());
}

}  // namespace
}  // namespace edgejobs::runner
