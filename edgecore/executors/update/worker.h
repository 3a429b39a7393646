#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "common/async/event_loop.h"

namespace edgejobs::update {

// Does blocking work off the loop, one piece at a time and in order. It has a thread only while it works.
// Only for use on the loop's thread. Destroying it stops the work and waits for that.
class Worker {
 public:
  // What the loop does once the work has ended, unless it was stopped.
  using Then = std::function<void()>;
  using Work = std::function<Then(const std::stop_token&)>;

  explicit Worker(EventLoop& loop) : loop_(loop) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Add(Work work, std::stop_source stop = {});

 private:
  struct Piece {
    Work work;
    std::stop_source stop;
  };

  void BeginNext();
  void Finish(const Then& then);

  EventLoop& loop_;
  std::deque<Piece> pieces_;  // The first is under way.
  std::thread thread_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
};

}  // namespace edgejobs::update
