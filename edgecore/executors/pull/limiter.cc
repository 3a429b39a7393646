#include "edgecore/executors/pull/limiter.h"

#include <algorithm>

#include "common/base/clock.h"

namespace edgejobs::pull {

void PullLimiter::Join(Job& job) {
  jobs_.push_back(&job);
  Reconsider();
}

void PullLimiter::Leave(Job& job) {
  std::erase(jobs_, &job);
  Reconsider();
}

size_t PullLimiter::Running() const {
  size_t running = 0;
  for (const Job* job : jobs_) running += job->PullsRunning();
  return running;
}

void PullLimiter::StartPulls() {
  const Instant now = ReadClocks().instant;
  for (size_t free = count_ - Running(); free > 0; --free) {
    Job* chosen = nullptr;
    for (Job* job : jobs_) {
      if (job->NextPullDue() > now) continue;
      if (chosen == nullptr || job->PullsRunning() < chosen->PullsRunning()) chosen = job;
    }
    if (chosen == nullptr || (free == 1 && chosen->PullsRunning() > 0)) break;
    std::erase(jobs_, chosen);
    jobs_.push_back(chosen);
    chosen->StartPull();
  }

  // A job that is due already is served when a pull ends.
  Instant wake = kNever;
  for (const Job* job : jobs_) {
    if (const Instant wanted = job->NextPullDue(); wanted > now) wake = std::min(wake, wanted);
  }
  timer_.SetAt(wake);
}

}  // namespace edgejobs::pull
