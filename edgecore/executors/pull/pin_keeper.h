#pragma once

#include <memory>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::pull {

// Lets pins follow the tags that others move, such as a pod with `imagePullPolicy: Always`. It looks at an
// interval from the agent's start, and rests once the node has no pin.
class PinKeeper {
 public:
  PinKeeper(EventLoop& loop, Runtime& runtime, Duration interval)
      : runtime_(runtime), interval_(interval), timer_(loop, [this] { Sync(); }) {
    Wake();
  }

  // Call it when a job may have pinned an image.
  void Wake() { timer_.SetAfter(interval_); }

 private:
  void Sync();

  Runtime& runtime_;
  Duration interval_;
  Timer timer_;
  std::unique_ptr<Pending> call_;
  int crashes_ = 0;  // In a row.
};

}  // namespace edgejobs::pull
