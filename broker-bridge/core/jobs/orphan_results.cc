#include "broker-bridge/core/jobs/orphan_results.h"

#include <algorithm>

#include "common/protocol/messages.h"

namespace edgejobs::core {
namespace {

constexpr size_t kBytesMax = size_t{24} << 20;
constexpr size_t kJobsMax = 2000;
// With these two, a broker that replays old results cannot flood the API server.
constexpr size_t kReadsInFlightMax = 4;
constexpr Duration kReadGapMin = 1s;

size_t BytesOf(const OrphanResults::Orphan& orphan) {
  const protocol::TaskResult& result = orphan.result;
  size_t bytes = sizeof orphan + orphan.node.size() + result.run.job.name.size() + result.reason.size();
  for (const auto& action : result.progress.actions) bytes += sizeof action + action.reason.size();
  for (const auto& image : result.progress.images)
    bytes += sizeof image + image.image.size() + image.reason.size();
  return bytes;
}

}  // namespace

void OrphanResults::Add(Orphan orphan) {
  const protocol::JobRef job = JobOfRun(orphan.result.run);
  if (bytes_ > kBytesMax || (jobs_.size() >= kJobsMax && !jobs_.contains(job))) return;
  bytes_ += BytesOf(jobs_[job].next.emplace_back(std::move(orphan)));
}

void OrphanResults::Advance() {
  const auto is_due = [&](const Waiting& waiting) {
    return waiting.asked.empty() && context_.now.instant >= waiting.read_at;
  };
  std::erase_if(jobs_, [&](const auto& entry) { return is_due(entry.second) && entry.second.next.empty(); });
  for (auto& [job, waiting] : jobs_) {
    if (reads_ == kReadsInFlightMax) return;
    if (!is_due(waiting)) continue;
    ++reads_;
    waiting.asked.swap(waiting.next);
    context_.Emit(ReadJob{context_.RequestFor(job), ReadJob::Purpose::kOrphans});
  }
}

std::vector<OrphanResults::Orphan> OrphanResults::OnRead(const protocol::JobRef& job) {
  Waiting& waiting = jobs_.at(job);
  --reads_;
  waiting.read_at = context_.now.instant + kReadGapMin;
  for (const Orphan& orphan : waiting.asked) bytes_ -= BytesOf(orphan);
  return std::exchange(waiting.asked, {});
}

Instant OrphanResults::NextWake() const {
  Instant wake = kNever;
  if (reads_ == kReadsInFlightMax) return wake;
  for (const auto& [job, waiting] : jobs_) {
    if (waiting.asked.empty()) wake = std::min(wake, waiting.read_at);
  }
  return wake;
}

}  // namespace edgejobs::core
