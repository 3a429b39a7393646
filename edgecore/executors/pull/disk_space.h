#pragma once

#include <cstdint>

#include "common/base/result.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::pull {

// Whatever the setting, a pull leaves a fiftieth of the file system free, or this if that is less.
inline constexpr int64_t kReserveBytesMax = int64_t{64} << 20;
// By default a kubelet deletes images, and evicts pods, when less than this share is free.
inline constexpr int64_t kKubeletFreePercent = 15;

// Fails if the rest of a download cannot fit and leave `free_percent` free, and says how much is missing. A
// disk that cannot be measured passes.
Result<> CheckDiskSpace(const Extent& extent, int64_t free_percent);

}  // namespace edgejobs::pull
