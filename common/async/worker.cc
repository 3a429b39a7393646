#include "common/async/worker.h"

namespace edgejobs {

Worker::~Worker() {
  for (Running& running : running_) running.stop.request_stop();
  const auto deadline = std::chrono::steady_clock::now() + limits_.stop_wait_max.value_or(0ms);
  for (Running& running : running_) {
    if (limits_.stop_wait_max && running.ended.wait_until(deadline) == std::future_status::timeout) {
      running.thread.detach();
    } else {
      running.thread.join();
    }
  }
}

void Worker::Add(Work work, std::stop_source stop) {
  queued_.push_back({std::move(work), std::move(stop)});
  StartQueued();
}

void Worker::StartQueued() {
  std::erase_if(queued_, [](const Queued& queued) { return queued.stop.stop_requested(); });
  for (; !queued_.empty() && running_.size() < limits_.threads_max; queued_.pop_front()) {
    std::promise<void> ended;
    const auto running = running_.insert(running_.end(), {queued_.front().stop, ended.get_future()});
    running->thread =
        std::thread([this, running, guard = guard_.NewHandle(), stop = running->stop.get_token(),
                     work = std::move(queued_.front().work), ended = std::move(ended)]() mutable {
          guard.Post([this, running, then = work(stop)] { Finish(running, then); });
          ended.set_value();
        });
  }
}

void Worker::Finish(std::list<Running>::iterator running, const Then& then) {
  running->thread.join();
  const bool stopped = running->stop.stop_requested();
  running_.erase(running);
  const CallbackGuard::Handle guard = guard_.NewHandle();
  if (then && !stopped) then();
  if (guard.IsAlive()) StartQueued();
}

}  // namespace edgejobs
