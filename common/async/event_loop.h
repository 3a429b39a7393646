#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "common/base/clock.h"
#include "common/base/files.h"

// The event loop, and the three things that call back on it: a Timer, a DescriptorWatch and a CallbackGuard.
// Each is for the loop's thread, must not outlive the loop, and never calls back once it is destroyed.
namespace edgejobs {

class Timer;
class DescriptorWatch;

// The one thread that owns a program's state.
class EventLoop {
 public:
  EventLoop();

  // Makes SIGTERM and SIGINT stop the loop, and ignores SIGPIPE. Call it before any thread starts, since
  // threads inherit the signal mask.
  void StopOnSignals();

  // Runs `work` on the loop, in the order of posting. Safe from any thread. The queue has no limit, so the
  // caller must have one. If `work` uses an object that may be destroyed first, post through a CallbackGuard.
  void Post(std::function<void()> work);

  // Returns after Stop, and may then be called again.
  void Run();
  // Safe from any thread.
  void Stop();

 private:
  friend class Timer;
  friend class DescriptorWatch;
  using Timers = std::multimap<Instant, Timer*>;

  void AwaitDescriptors();
  void OnReady(int descriptor);
  void RunPosted();
  void FireDueTimers();

  const Descriptor epoll_;
  const Descriptor wake_;
  Descriptor signals_;
  std::unordered_map<int, DescriptorWatch*> watches_;
  Timers timers_;
  bool stopped_ = false;

  std::mutex mutex_;
  std::deque<std::function<void()>> posted_;  // Guarded by mutex_.
};

// Calls back once for each time that it is set. The callback may destroy the timer.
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

// Calls back when a socket or a pipe is ready, has failed or has been hung up on. A call may be spurious, so
// the descriptor must not block. The callback may destroy the watch.
class DescriptorWatch {
 public:
  enum class For {
    // These three call back again and again, for as long as the descriptor is ready.
    kReading,
    kWriting,
    kReadingOrWriting,
    // Calls back once each time that it becomes readable or writable. Read and write until EAGAIN.
    kChanges,
  };

  DescriptorWatch(EventLoop& loop, std::function<void()> on_ready)
      : loop_(loop), on_ready_(std::move(on_ready)) {}
  DescriptorWatch(const DescriptorWatch&) = delete;
  DescriptorWatch& operator=(const DescriptorWatch&) = delete;
  ~DescriptorWatch() { Cancel(); }

  // Replaces any earlier setting. A descriptor can have one watch, which must end before it is closed.
  void Set(int descriptor, For what);
  void Cancel();

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::function<void()> on_ready_;
  int descriptor_ = -1;
};

// The one way to keep a late callback from reaching a destroyed object. The object has a guard as a member,
// and gives other threads a Handle to post through. Destroying the guard drops all work that has not run.
class CallbackGuard {
  struct State;

 public:
  // May be copied to any thread, and may outlive both the guard and the loop.
  class Handle {
   public:
    // As EventLoop::Post, but `work` runs only if the guard is still alive by then.
    void Post(std::function<void()> work) const;
    // For the loop's thread, to learn whether a callback has just destroyed the guard's owner.
    bool IsAlive() const;

   private:
    friend class CallbackGuard;
    explicit Handle(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
  };

  explicit CallbackGuard(EventLoop& loop);
  CallbackGuard(const CallbackGuard&) = delete;
  CallbackGuard& operator=(const CallbackGuard&) = delete;
  ~CallbackGuard();

  Handle NewHandle() const { return handle_; }
  // Safe from any thread that ends before the guard does.
  void Post(std::function<void()> work) const { handle_.Post(std::move(work)); }

 private:
  const Handle handle_;
};

}  // namespace edgejobs
