#pragma once

#include <cstddef>
#include <vector>

#include "common/async/event_loop.h"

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

}  // namespace edgejobs::pull
