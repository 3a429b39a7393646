#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/runtime.h"

// What all pulls on a device share: their limit, their count of bytes, and the state of the network.
namespace edgejobs::pull {

// Shares the limit on parallel pulls between jobs. The next pull goes to the job that runs the fewest, and
// among equals to the one that has waited longest. The last pull that the limit allows is kept for a job that
// runs none, so that one job's stalled pulls cannot shut the others out.
class PullLimiter {
 public:
  class Job {
   public:
    virtual size_t PullsRunning() const = 0;
    // From when on it could start one more pull, or kNever.
    virtual Instant NextPullDue() const = 0;
    virtual void StartPull() = 0;

   protected:
    ~Job() = default;
  };

  PullLimiter(EventLoop& loop, size_t count) : count_(count), timer_(loop, [this] { StartPulls(); }) {}

  void Join(Job& job);
  void Leave(Job& job);
  // Call it when a job's answers have changed. Pulls start later, from the loop.
  void Reconsider() { timer_.SetAfter(0ms); }

  size_t Running() const;

 private:
  void StartPulls();

  size_t count_;
  std::vector<Job*> jobs_;
  Timer timer_;
};

// Counts the bytes that the runtime downloads. CRI reports no progress, so this samples the runtime's
// unfinished downloads: it misses the end of each layer, and sees the kubelet's pulls as well as ours.
class ByteMeter {
 public:
  ByteMeter(EventLoop& loop, Runtime& runtime, std::function<bool()> is_pulling,
            std::function<void(int64_t)> on_bytes);

  // Samples from now on, until `is_pulling` says no.
  void Watch();

 private:
  void Sample();
  void Count(Downloads downloads);

  Runtime& runtime_;
  std::function<bool()> is_pulling_;
  std::function<void(int64_t)> on_bytes_;
  Downloads seen_;
  Timer timer_;
  std::unique_ptr<Pending> call_;
};

// The state of the connection to the broker, which shows whether the device has a network.
struct Connectivity {
  bool up = true;
  int64_t changes = 0;
};

}  // namespace edgejobs::pull
