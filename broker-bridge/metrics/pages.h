#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "broker-bridge/http/server.h"
#include "broker-bridge/metrics/snapshot.h"
#include "common/async/event_loop.h"
#include "common/base/clock.h"

namespace edgejobs::metrics {

// /healthz, /readyz and /metrics. A request asks the event loop for a fresh snapshot. While the loop is busy,
// the answer comes from the one that it takes by itself every few seconds. A loop that leaves the question
// open for `stuck_after` is stuck.
class Pages {
 public:
  // `read` is called on the loop.
  Pages(EventLoop& loop, std::function<MetricsSnapshot()> read, Duration stuck_after = 30s);

  // For any thread but the loop's.
  http::Page Get(std::string_view path);

 private:
  struct Answer {
    MetricsSnapshot snapshot;
    Duration silence{};  // For how long the loop has owed a newer one.
  };

  Answer AskLoop();
  void Refresh();

  const CallbackGuard guard_;
  const std::function<MetricsSnapshot()> read_;
  const Duration stuck_after_;
  const WallTime started_ = ReadClocks().wall;
  Timer refresh_timer_;

  std::mutex mutex_;
  std::condition_variable refreshed_;
  MetricsSnapshot snapshot_;         // Guarded by mutex_.
  std::optional<Instant> asked_at_;  // Guarded by mutex_. One question at most waits on the loop.
};

}  // namespace edgejobs::metrics
