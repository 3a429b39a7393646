#include "common/async/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <span>

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/log.h"

namespace edgejobs {
namespace {

// epoll does not count time spent suspended, so this bounds how late a timer is after a resume.
constexpr Duration kSleepMax = 10s;
constexpr size_t kEventsPerWaitMax = 256;

bool ChangeEpoll(const Descriptor& epoll, int operation, int descriptor, uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  return epoll_ctl(epoll.Get(), operation, descriptor, &event) == 0;
}

uint32_t EpollEvents(DescriptorWatch::For what) {
  using enum DescriptorWatch::For;
  if (what == kReading) return EPOLLIN;
  if (what == kWriting) return EPOLLOUT;
  return what == kChanges ? EPOLLIN | EPOLLOUT | EPOLLET : EPOLLIN | EPOLLOUT;
}

}  // namespace

EventLoop::EventLoop() : epoll_(epoll_create1(EPOLL_CLOEXEC)), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  Invariant(ChangeEpoll(epoll_, EPOLL_CTL_ADD, wake_.Get(), EPOLLIN),
            "the event loop has a descriptor to wake it");
}

void EventLoop::StopOnSignals() {
  sigset_t stopping;
  sigemptyset(&stopping);
  sigaddset(&stopping, SIGTERM);
  sigaddset(&stopping, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stopping, nullptr);
  signals_ = Descriptor(signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK));
  Invariant(
      ChangeEpoll(epoll_, EPOLL_CTL_ADD, signals_.Get(), EPOLLIN) && std::signal(SIGPIPE, SIG_IGN) != SIG_ERR,
      "the event loop receives signals");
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
    AwaitDescriptors();
    RunPosted();
    FireDueTimers();
  }
}

void EventLoop::AwaitDescriptors() {
  const Instant due = timers_.empty() ? kNever : timers_.begin()->first;
  const Duration wait = std::clamp(due - ReadClocks().instant, 0ms, kSleepMax);
  std::array<epoll_event, kEventsPerWaitMax> events{};
  const int count = epoll_wait(epoll_.Get(), events.data(), events.size(), static_cast<int>(wait.count()));
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) OnReady(event.data.fd);
}

void EventLoop::OnReady(int descriptor) {
  if (descriptor == wake_.Get()) {
    eventfd_t wakes = 0;
    eventfd_read(descriptor, &wakes);
  } else if (descriptor == signals_.Get()) {
    signalfd_siginfo received{};
    if (read(descriptor, &received, sizeof received) <= 0) return;
    log::Info("stopping on {}", received.ssi_signo == SIGTERM ? "SIGTERM" : "SIGINT");
    stopped_ = true;
  } else if (const auto watch = watches_.find(descriptor); watch != watches_.end()) {
    // A copy, because the callback may destroy its watch.
    const std::function<void()> on_ready = watch->second->on_ready_;
    on_ready();
  }
}

void EventLoop::RunPosted() {
  std::unique_lock lock(mutex_);
  std::deque<std::function<void()>> batch = std::exchange(posted_, {});
  lock.unlock();
  for (; !batch.empty(); batch.pop_front()) batch.front()();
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

void DescriptorWatch::Set(int descriptor, For what) {
  if (descriptor != descriptor_) Cancel();
  const int operation = descriptor == descriptor_ ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  Invariant(ChangeEpoll(loop_.epoll_, operation, descriptor, EpollEvents(what)),
            "the event loop can watch a descriptor");
  descriptor_ = descriptor;
  loop_.watches_[descriptor] = this;
}

void DescriptorWatch::Cancel() {
  if (descriptor_ < 0) return;
  ChangeEpoll(loop_.epoll_, EPOLL_CTL_DEL, descriptor_, 0);
  loop_.watches_.erase(std::exchange(descriptor_, -1));
}

struct CallbackGuard::State {
  std::mutex mutex;
  EventLoop* loop = nullptr;  // Null once the guard is gone. Only the loop's thread may read it unlocked.
};

CallbackGuard::CallbackGuard(EventLoop& loop) : handle_(std::make_shared<State>()) {
  handle_.state_->loop = &loop;
}

CallbackGuard::~CallbackGuard() {
  const std::lock_guard lock(handle_.state_->mutex);
  handle_.state_->loop = nullptr;
}

void CallbackGuard::Handle::Post(std::function<void()> work) const {
  const std::lock_guard lock(state_->mutex);
  if (state_->loop == nullptr) return;
  state_->loop->Post([guard = *this, work = std::move(work)] {
    if (guard.IsAlive()) work();
  });
}

bool CallbackGuard::Handle::IsAlive() const { return state_->loop != nullptr; }

}  // namespace edgejobs
