#pragma once

#include <functional>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::pull {

// Counts the bytes that the runtime downloads. CRI reports no progress, so this samples the runtime's
// unfinished downloads: it misses the end of each layer, and sees the kubelet's pulls as well as ours.
class ByteMeter {
 public:
  ByteMeter(EventLoop& loop, Runtime& runtime, std::function<bool()> is_pulling,
            std::function<void(int64_t)> on_bytes);

  // Samples from now on, until `is_pulling` says no.
  void Watch();

 private:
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
