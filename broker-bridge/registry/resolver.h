#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <thread>

#include "broker-bridge/registry/lookup.h"
#include "broker-bridge/registry/question.h"
#include "common/async/event_loop.h"

namespace edgejobs::registry {

inline constexpr size_t kParallelResolutionsMax = 8;
inline constexpr size_t kWaitingResolutionsMax = 1024;
// No further image of one resolution is asked for after this long.
inline constexpr Duration kResolutionTimeMax = 5min;

// Turns tags into digests, on threads that live only while they have work. Only for use on the loop's thread.
// Destroying it cancels all work, and no answer follows.
class Resolver {
 public:
  using Digests = std::vector<std::string>;
  using Done = std::function<void(const Result<Digests>&)>;

  Resolver(EventLoop& loop, Settings settings);
  ~Resolver();

  // `done` is called later, on the loop, with a digest for each question or else the first error.
  // ErrorKind::kUnavailable means that asking again may help.
  void Resolve(Result<std::vector<Question>> questions, Done done);

 private:
  struct Resolution {
    std::vector<Question> questions;
    Done done;
  };

  void StartWaiting();
  Result<Digests> Answer(const std::vector<Question>& questions) const;
  void PostUnlessCancelled(std::function<void()> work) const;

  EventLoop& loop_;
  const Settings settings_;
  mutable RateLimits limits_;
  const std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
  std::deque<Resolution> waiting_;
  std::list<std::thread> threads_;
};

}  // namespace edgejobs::registry
