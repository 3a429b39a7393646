#include "bench/fleet/poller.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <array>
#include <set>
#include <unordered_map>

#include "common/base/invariant.h"

namespace edgejobs::bench {
namespace {

constexpr size_t kEventsPerWaitMax = 1024;

void Add(int epoll, int descriptor, uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  Invariant(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) == 0, "epoll has room for a descriptor");
}

}  // namespace

struct Poller::Shared {
  std::unordered_map<int, std::function<void()>> watched;  // Only for the loop's thread.
  std::mutex mutex;
  std::set<int> ready;  // Guarded by mutex.

  void Dispatch() {
    std::unique_lock lock(mutex);
    const std::set<int> sockets = std::exchange(ready, {});
    lock.unlock();
    for (const int socket : sockets) {
      const auto found = watched.find(socket);
      // A copy, because the callback may forget its socket.
      if (found != watched.end()) std::function(found->second)();
    }
  }
};

Poller::Poller(EventLoop& loop)
    : loop_(loop),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_(eventfd(0, EFD_CLOEXEC)),
      shared_(std::make_shared<Shared>()) {
  Add(epoll_.Get(), stop_.Get(), EPOLLIN);
  thread_ = std::thread([this] { Listen(); });
}

Poller::~Poller() {
  eventfd_write(stop_.Get(), 1);
  thread_.join();
}

void Poller::Watch(int socket, std::function<void()> on_news) {
  shared_->watched[socket] = std::move(on_news);
  Add(epoll_.Get(), socket, EPOLLIN | EPOLLOUT | EPOLLET);
}

void Poller::Forget(int socket) { shared_->watched.erase(socket); }

void Poller::Listen() {
  for (std::array<epoll_event, kEventsPerWaitMax> events{};;) {
    const int count = epoll_wait(epoll_.Get(), events.data(), events.size(), -1);
    const std::lock_guard lock(shared_->mutex);
    if (count > 0 && shared_->ready.empty()) loop_.Post([shared = shared_] { shared->Dispatch(); });
    for (int index = 0; index < count; ++index) {
      const int descriptor = events.at(index).data.fd;
      if (descriptor == stop_.Get()) return;
      shared_->ready.insert(descriptor);
    }
  }
}

int64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(limit.rlim_cur);
}

}  // namespace edgejobs::bench
