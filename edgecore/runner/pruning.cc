#include "edgecore/runner/pruning.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/protocol/image_name.h"

namespace edgejobs::runner {
namespace {

ImageName NameOf(const std::string& image) { return ParseImage(image).value_or(ImageName()); }

std::set<std::string> SparedDigests(const std::vector<DatedImage>& present, const protocol::TaskSpec& task) {
  protocol::ImageList all;
  std::set<std::string> spared;
  for (const DatedImage& dated : present) {
    all.push_back(dated.image);
    if (dated.image.pinned || std::ranges::count(task.prune.spared_tags, NameOf(dated.image.name).tag) > 0)
      spared.insert(dated.image.digest);
  }
  for (const auto* names : {&task.images, &task.prune.spared_images}) {
    for (const std::string& name : *names) {
      if (const protocol::ListedImage* listed = FindImage(all, name)) spared.insert(listed->digest);
    }
  }
  return spared;
}

}  // namespace

std::vector<std::string> ChooseOldImages(const std::vector<DatedImage>& present,
                                         const protocol::TaskSpec& task) {
  if (task.prune.repositories.empty()) return {};
  const std::set<std::string> spared = SparedDigests(present, task);
  std::set<std::string> pruned;
  for (const std::string& repository : task.prune.repositories)
    pruned.insert(NameOf(repository).FullRepository());

  std::vector<DatedImage> newest_first = present;
  std::ranges::stable_sort(newest_first, std::greater(), &DatedImage::arrival);
  std::map<std::string, std::set<std::string>> kept;  // The digests of each repository.
  std::vector<std::string> old;
  for (const DatedImage& dated : newest_first) {
    const std::string repository = NameOf(dated.image.name).FullRepository();
    if (!pruned.contains(repository)) continue;
    std::set<std::string>& digests = kept[repository];
    if (std::ssize(digests) < task.prune.keep) digests.insert(dated.image.digest);
    if (!digests.contains(dated.image.digest) && !spared.contains(dated.image.digest))
      old.push_back(dated.image.name);
  }
  std::ranges::reverse(old);
  return old;
}

}  // namespace edgejobs::runner
