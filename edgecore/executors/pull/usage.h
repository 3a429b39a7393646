#pragma once

#include <cstdint>
#include <string>

#include "common/base/result.h"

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

// In bytes, as df counts them, for the file system that holds `folder`, or would if it existed.
Result<Usage> ReadDiskUsage(std::string folder);

// Whether a kubelet runs, on its own or inside EdgeCore, k3s or MicroK8s.
bool KubeletRuns(const std::string& proc);

}  // namespace edgejobs::pull
