#include "edgecore/executors/pull/shared.h"

#include <algorithm>

#include "common/base/clock.h"

namespace edgejobs::pull {
namespace {

constexpr Duration kSampleInterval = 1s;

}  // namespace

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

ByteMeter::ByteMeter(EventLoop& loop, Runtime& runtime, std::function<bool()> is_pulling,
                     std::function<void(int64_t)> on_bytes)
    : runtime_(runtime),
      is_pulling_(std::move(is_pulling)),
      on_bytes_(std::move(on_bytes)),
      timer_(loop, [this] { Sample(); }) {}

void ByteMeter::Watch() {
  if (!timer_.IsSet() && !call_) timer_.SetAfter(kSampleInterval);
}

void ByteMeter::Sample() {
  if (!is_pulling_()) return;
  call_ = runtime_.ListDownloads([this](Result<Downloads> downloads) {
    call_.reset();
    Watch();
    if (downloads) Count(*std::move(downloads));
  });
}

void ByteMeter::Count(Downloads downloads) {
  int64_t arrived = 0;
  for (const auto& [name, bytes] : downloads) {
    const auto earlier = seen_.find(name);
    // A download that has shrunk was started again.
    const bool continues = earlier != seen_.end() && earlier->second <= bytes;
    arrived += continues ? bytes - earlier->second : bytes;
  }
  seen_ = std::move(downloads);
  if (arrived > 0) on_bytes_(arrived);
}

}  // namespace edgejobs::pull
