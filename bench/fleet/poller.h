#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "common/async/event_loop.h"

namespace edgejobs::bench {

// Tells an event loop which of thousands of sockets have news. Only for use on the loop's thread.
class Poller {
 public:
  explicit Poller(EventLoop& loop);
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  // Calls back when the socket becomes readable or writable, and not again until it next becomes so. There
  // may be calls with no news.
  void Watch(int socket, std::function<void()> on_news);
  // Call it just before the socket is closed.
  void Forget(int socket);

  EventLoop& Loop() const { return loop_; }

 private:
  struct Shared;

  void Listen();

  EventLoop& loop_;
  const Descriptor epoll_;
  const Descriptor stop_;
  const std::shared_ptr<Shared> shared_;  // What has been posted may outlive us.
  std::thread thread_;
};

// Lets this process and its children open as many files as the system allows, and says how many that is.
int64_t RaiseDescriptorLimit();

}  // namespace edgejobs::bench
