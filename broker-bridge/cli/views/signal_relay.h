#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <vector>

#include "common/async/event_loop.h"

namespace edgejobs::cli {

// Turns signals into calls on the loop for as long as it lives, but leaves alone those that are ignored, as
// under nohup. Unlike EventLoop::StopOnSignals, it works after other threads have started. There can be one
// at a time.
class SignalRelay {
 public:
  SignalRelay(EventLoop& loop, const std::vector<int>& signals, const std::function<void(int)>& on_signal);
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

 private:
  std::map<int, struct sigaction> saved_;
  Descriptor reading_;
  Descriptor writing_;
  DescriptorWatch watch_;
};

}  // namespace edgejobs::cli
