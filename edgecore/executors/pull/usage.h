#pragma once

#include <cstdint>
#include <string>

#include "common/base/result.h"
#include "edgecore/executors/pull/runtime.h"

// How much of the device is in use. `proc` is where procfs is mounted.
namespace edgejobs::pull {

struct Usage {
  int64_t used = 0;
  int64_t total = 0;
  int64_t reserved = 0;  // Of a disk: what only root may use. It is in neither of the others.

  double Percent() const {
    return total > 0 ? 100.0 * static_cast<double>(used) / static_cast<double>(total) : 0;
  }
};

// Clock ticks of all cores since the device started. Two readings give the load between them.
Result<Usage> ReadCpuTicks(const std::string& proc);

// Caches that the kernel can give back do not count as used.
Result<Usage> ReadMemoryUsage(const std::string& proc);

// In bytes, as df counts them, for the file system that holds `directory`, or would if it existed.
Result<Usage> ReadDiskUsage(std::string directory);

// Whether a kubelet runs, on its own or inside EdgeCore, k3s or MicroK8s.
bool KubeletRuns(const std::string& proc);

// Whatever the setting, a pull leaves a fiftieth of the file system free, or this if that is less.
inline constexpr int64_t kReserveBytesMax = int64_t{64} << 20;
// By default a kubelet deletes images, and evicts pods, when less than this share is free.
inline constexpr int64_t kKubeletFreePercent = 15;

// Fails if the rest of a download cannot fit and leave `free_percent` free, and says how much is missing. A
// disk that cannot be measured passes.
Result<> CheckDiskSpace(const Extent& extent, int64_t free_percent);

}  // namespace edgejobs::pull
