#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/async/event_loop.h"
#include "common/base/result.h"
#include "edgecore/executors/pull/runtime.h"

// How much of the device's processor, memory, disk and network is in use. `proc` is where procfs is mounted.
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

// Counts the bytes that the runtime downloads. CRI reports no progress, so this samples the runtime's
// unfinished downloads: it misses the end of each layer, and sees the kubelet's pulls as well as ours.
class ByteMeter {
 public:
  ByteMeter(EventLoop& loop, Runtime& runtime, std::function<bool()> is_pulling,
            std::function<void(int64_t)> on_bytes);

  // Samples from now on, until `is_pulling` says no.
  void Watch();

 private:
  static constexpr Duration kSampleInterval = 1s;

  void Sample();
  void Count(Downloads downloads);

  Runtime& runtime_;
  std::function<bool()> is_pulling_;
  std::function<void(int64_t)> on_bytes_;
  Downloads seen_;
  Timer timer_;
  std::unique_ptr<Pending> call_;
};

}  // namespace edgejobs::pull
