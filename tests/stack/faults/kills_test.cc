#include "tests/support/faults/fixture.h"

namespace edgejobs::test {
namespace {

class Sigkill : public FaultTest, public testing::WithParamInterface<std::string> {};

TEST_P(Sigkill, InMidPullCostsNoNodeItsSuccess) {
  CreateStalledJob({"edge-1"});
  rig_.Kill(GetParam());
  // The proxy would hide the registry's death behind what it has buffered.
  if (GetParam() == "registry") registry_.Cut();
  rig_.Start(GetParam());
  registry_.Pass();
  ExpectJobSucceeds();
}

INSTANTIATE_TEST_SUITE_P(Of, Sigkill,
                         testing::Values("bridge", "edge-1", "containerd-1", "broker", "registry"),
                         [](const auto& test) { return std::string(Split(test.param, '-').front()); });

class Outage : public FaultTest, public testing::WithParamInterface<std::string> {};

TEST_P(Outage, LosesNoResultThatANodeRecordsMeanwhile) {
  CreateStalledJob();
  rig_.Kill(GetParam());
  registry_.Pass();
  const auto has_image = [&](const std::string& node) { return stack_.HasImage(node, image_); };
  const std::vector<std::string> nodes = NodeNames(kNodes);
  ASSERT_TRUE(Eventually([&] { return std::ranges::any_of(nodes, has_image); }));
  EXPECT_EQ(std::ranges::count_if(nodes, has_image), 1);
  rig_.Start(GetParam());
  ExpectJobSucceeds();
}

INSTANTIATE_TEST_SUITE_P(Of, Outage, testing::Values("bridge", "broker", "apiserver"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace edgejobs::test
