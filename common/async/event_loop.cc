#include "common/async/event_loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/log.h"

namespace edgejobs {
namespace {

// poll() does not count time spent suspended, so this bounds how late a timer is after a resume.
constexpr Duration kSleepMax = 10s;

}  // namespace

EventLoop::EventLoop() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  Invariant(static_cast<bool>(wake_), "the event loop has a descriptor to wake it");
}

void EventLoop::StopOnSignals() {
  sigset_t stopping;
  sigemptyset(&stopping);
  sigaddset(&stopping, SIGTERM);
  sigaddset(&stopping, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stopping, nullptr);
  signals_ = Descriptor(signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK));
  Invariant(signals_ && std::signal(SIGPIPE, SIG_IGN) != SIG_ERR, "the event loop receives signals");
}

void EventLoop::Post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (posted_.empty()) eventfd_write(wake_.Get(), 1);
  posted_.push_back(std::move(work));
}

void EventLoop::Stop() {
  Post([this] { stopped_ = true; });
}

void EventLoop::Run() {
  for (stopped_ = false; !stopped_;) {
    Sleep();
    std::deque<std::function<void()>> batch;
    {
      const std::lock_guard lock(mutex_);
      batch.swap(posted_);
    }
    for (; !batch.empty(); batch.pop_front()) batch.front()();
    FireDueTimers();
  }
}

void EventLoop::Sleep() {
  const Instant due = timers_.empty() ? kNever : timers_.begin()->first;
  const Duration wait = std::clamp(due - ReadClocks().instant, 0ms, kSleepMax);
  std::array<pollfd, 2> watched{{{wake_.Get(), POLLIN, 0}, {signals_.Get(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(wait.count())) <= 0) return;

  eventfd_t wakes = 0;
  eventfd_read(wake_.Get(), &wakes);
  signalfd_siginfo received{};
  if (watched[1].revents != 0 && read(signals_.Get(), &received, sizeof received) > 0) {
    log::Info("stopping on {}", received.ssi_signo == SIGTERM ? "SIGTERM" : "SIGINT");
    stopped_ = true;
  }
}

void EventLoop::FireDueTimers() {
  const Instant now = ReadClocks().instant;
  // The count keeps a timer that sets itself to the past from starving posted work.
  for (size_t left = timers_.size(); left > 0 && !timers_.empty() && timers_.begin()->first <= now; --left) {
    Timer* timer = timers_.begin()->second;
    timer->Cancel();
    // A copy, because the callback may destroy its timer.
    const std::function<void()> on_due = timer->on_due_;
    on_due();
  }
}

void Timer::SetAt(Instant due) {
  if (entry_ && (*entry_)->first == due) return;
  Cancel();
  if (due != kNever) entry_ = loop_.timers_.emplace(due, this);
}

void Timer::Cancel() {
  if (entry_) loop_.timers_.erase(*entry_);
  entry_.reset();
}

}  // namespace edgejobs
