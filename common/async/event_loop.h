#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "common/base/clock.h"
#include "common/base/files.h"

namespace edgejobs {

// The one thread that owns a program's state. Other threads only Post and Stop. Whoever posts without
// being asked to bounds its own backlog.
class EventLoop {
 public:
  EventLoop();

  // Makes SIGTERM and SIGINT stop the loop, and ignores SIGPIPE. Call it before any thread starts, since
  // threads inherit the signal mask.
  void StopOnSignals();

  // Runs `work` on the loop, in the order of posting. Safe from any thread.
  void Post(std::function<void()> work);

  // Returns after Stop, and may then be called again.
  void Run();
  // Safe from any thread.
  void Stop();

 private:
  friend class Timer;
  using Timers = std::multimap<Instant, class Timer*>;

  void Sleep();
  void FireDueTimers();

  Descriptor wake_;
  Descriptor signals_;
  Timers timers_;
  bool stopped_ = false;

  std::mutex mutex_;
  std::deque<std::function<void()>> posted_;  // Guarded by mutex_.
};

// Calls back on the loop, once for each time that it is set. Only for use on the loop's thread.
class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> on_due) : loop_(loop), on_due_(std::move(on_due)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any earlier setting. kNever cancels.
  void SetAt(Instant due);
  void SetAfter(Duration wait) { SetAt(ReadClocks().instant + wait); }
  void Cancel();
  bool IsSet() const { return entry_.has_value(); }

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::function<void()> on_due_;
  std::optional<EventLoop::Timers::iterator> entry_;
};

}  // namespace edgejobs
