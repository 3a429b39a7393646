#pragma once

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <optional>
#include <stop_token>
#include <thread>

#include "common/async/event_loop.h"

namespace edgejobs {

struct WorkerLimits {
  size_t threads_max = 1;
  // If set, a destroyed Worker waits only this long, and then leaves its threads to finish alone. It is for
  // work that nothing can interrupt, such as a DNS lookup. Such work must own all that it uses.
  std::optional<Duration> stop_wait_max;
};

// Does blocking work off the loop, and starts it in the order of adding. It has threads only while it works.
// Only for use on the loop's thread. Destroying it stops the work, and waits for that.
class Worker {
 public:
  // Runs on the loop once the work has ended, unless it was stopped. It may be null, and may destroy the
  // Worker.
  using Then = std::function<void()>;
  using Work = std::function<Then(const std::stop_token&)>;

  explicit Worker(EventLoop& loop, WorkerLimits limits = {}) : limits_(limits), guard_(loop) {}
  ~Worker();

  // Keep a copy of `stop` to cancel this work alone, whether or not it has started.
  void Add(Work work, std::stop_source stop = {});
  // How much work waits for a thread.
  size_t QueueLength() const { return queued_.size(); }

 private:
  struct Queued {
    Work work;
    std::stop_source stop;
  };
  struct Running {
    std::stop_source stop;
    std::future<void> ended;
    std::thread thread;
  };

  void StartQueued();
  void Finish(std::list<Running>::iterator running, const Then& then);

  const WorkerLimits limits_;
  std::deque<Queued> queued_;
  std::list<Running> running_;
  CallbackGuard guard_;
};

}  // namespace edgejobs
