#include "common/protocol/task_spec.h"

#include <gmock/gmock.h>

#include "common/protocol/limits.h"

namespace edgejobs::protocol {
namespace {

TEST(Capabilities, OnlyTheAgentsOwnNewKeyRequiresOne) {
  const StringMap fields{{"minFreeDiskPercent", "20"}};
  EXPECT_THAT(RequirementsOf({.target = "self", .config = {fields}}), testing::ElementsAre("MinFreeDisk"));
  for (const TaskSpec& spec : std::vector<TaskSpec>{
           {.target = "till", .config = {fields}},
           {.config = {fields}},
           {.target = "self", .config = {{{"logLevel", "debug"}}}},
           {.target = "self", .version = "v9.0.0", .digests = {{"value", "sha256:1"}}, .lockstep = true},
           {.images = {"app"}, .pull_always = true, .pin = true, .remove_images = {"old"}}}) {
    EXPECT_THAT(RequirementsOf(spec), testing::IsEmpty()) << ToJson(spec).Dump();
  }
}

TEST(Capabilities, OnlyATaskWithRequirementsLeadsWithTheCheckForANewerAgent) {
  const TaskSpec plain{.check_items = {"disk"}};
  EXPECT_EQ(WithNewerAgentCheck(plain), plain);
  const TaskSpec demanding{.check_items = {"disk"}, .requirements = {"MinFreeDisk"}};
  EXPECT_THAT(WithNewerAgentCheck(demanding).check_items, testing::ElementsAre("newerAgent", "disk"));
  EXPECT_EQ(WithoutNewerAgentCheck(WithNewerAgentCheck(demanding)), demanding);
}

TEST(Capabilities, AListThatCannotBeReadIsNotTakenForAnEmptyOne) {
  for (const Json& list :
       {Json("MinFreeDisk"), Json::Array({1}), Json::Array({""}), Json::Array({"two words"}),
        Json::Array({std::string(kCapabilityBytesMax + 1, 'a')}),
        Json(std::vector<std::string>(kCapabilitiesMax + 1, "A"))}) {
    EXPECT_FALSE(ReadTaskSpec(Json::Object({{"requires", list}}))) << list.Dump();
  }
}

}  // namespace
}  // namespace edgejobs::protocol
