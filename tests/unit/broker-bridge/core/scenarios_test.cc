#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "common/base/files.h"
#include "common/base/text.h"
#include "tests/support/paths.h"
#include "tests/unit/broker-bridge/core/script.h"

namespace edgejobs::core {
namespace {

// A scenario is a text file of comments, commands, and each command's output, indented. To record new output,
// run this test with EDGEJOBS_RECORD=1 and read the difference.
TEST(Scenarios, GiveTheirRecordedOutput) {
  int played = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(test::SourcePath("tests/unit/broker-bridge/core/scenarios"))) {
    const std::string recorded = ReadFile(file.path()).value();
    test::Script script;
    std::string transcript;
    for (const std::string_view line : Split(Trim(recorded), '\n')) {
      if (line.starts_with(' ')) continue;
      transcript.append(line).append("\n");
      if (!line.empty() && !line.starts_with('#')) transcript += script.Play(std::string(line));
    }
    EXPECT_EQ(transcript, recorded) << file.path();
    if (std::getenv("EDGEJOBS_RECORD") != nullptr) {
      ASSERT_TRUE(ReplaceFile(file.path(), transcript, kPublicFile));
    }
    ++played;
  }
  EXPECT_GT(played, 0);
}

TEST(Superseding, AJobWithNoRoomToListTheNodesStopsAndChangesNoLateOne) {
  test::Script script;
  script.Play("node a");
  script.Play(
      fmt::format("apply upgrade-old {{version: v2.0.0, labelSelector: {{}}, rollout: {{continuous: true}}, "
                  "padding: {}}}",
                  std::string(size_t{610} << 10, 'x')));
  script.Play("a upgrade-old ok");
  std::string names = "a, late";
  for (int node = 0; node < 4000; ++node) names += fmt::format(", n{}", node);
  script.Play(
      fmt::format("apply upgrade-new {{version: v1.0.0, nodeNames: [{}], failureTolerate: '1'}}", names));
  std::string output = script.Play("a upgrade-new ok");
  for (const char* command : {"wait 5", "node late", "wait 5", "restart", "wait 5"})
    output += script.Play(command);
  EXPECT_TRUE(output.find("superseded more nodes than its status can list") != std::string::npos);
  EXPECT_TRUE(output.find("task to late") == std::string::npos);
}

}  // namespace
}  // namespace edgejobs::core
