#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "common/async/event_loop.h"

namespace edgejobs::cli {

// Turns signals into calls on the loop for as long as it lives, but leaves alone those that are ignored, as
// under nohup. Unlike EventLoop::StopOnSignals, it works after other threads have started. There can be one
// at a time, and the loop must not run again after it.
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
  std::jthread thread_;
};

}  // namespace edgejobs::cli
