#pragma once

#include <string>
#include <vector>

#include "common/protocol/inventory.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::runner {

struct DatedImage {
  protocol::ListedImage image;
  std::chrono::nanoseconds arrival{};  // When the node got this name. Builds often give every image one date.
};

// The names that the task's `prune` removes, oldest first, unless a container uses them. Names with one
// digest are one image. It is spared whole if any is pinned, a plan's or the task's own.
std::vector<std::string> ChooseOldImages(const std::vector<DatedImage>& present,
                                         const protocol::TaskSpec& task);

}  // namespace edgejobs::runner
