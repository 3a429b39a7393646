#include "edgecore/runner/pruning.h"

#include <gmock/gmock.h>

namespace edgejobs::runner {
namespace {

// They arrived in this order.
std::vector<std::string> OldAmong(const protocol::ImageList& images, protocol::Prune prune) {
  std::vector<DatedImage> present;
  for (const protocol::ListedImage& image : images)
    present.push_back({image, std::chrono::seconds(present.size())});
  prune.repositories = {"till"};
  return ChooseOldImages(present, {.prune = std::move(prune)});
}

std::string Till(std::string_view tag) { return fmt::format("docker.io/library/till:{}", tag); }

TEST(OldImages, GoByArrivalAndCountEachDigestOnce) {
  EXPECT_THAT(OldAmong({{Till("v9"), "a"},
                        {Till("v1"), "b"},
                        {"docker.io/library/till-db:v1", "c"},
                        {Till("v2"), "d"},
                        {Till("latest"), "d"}},
                       {.keep = 2}),
              testing::ElementsAre(Till("v9")));
}

TEST(OldImages, AreSparedUnderAllTheirNames) {
  EXPECT_THAT(OldAmong({{Till("v1"), "a", /*pinned=*/true},
                        {Till("one"), "a"},
                        {Till("v2"), "b"},
                        {Till("two"), "b"},
                        {Till("v3"), "c"},
                        {Till("v4"), "d"}},
                       {.keep = 0, .spared_images = {"till:v2"}, .spared_tags = {"v3"}}),
              testing::ElementsAre(Till("v4")));
}

}  // namespace
}  // namespace edgejobs::runner
