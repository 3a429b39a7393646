#include "broker-bridge/core/jobs/write_budget.h"

#include <algorithm>

namespace edgejobs::core {

void WriteBudget::Refill(Instant now) {
  const Duration elapsed = std::min<Duration>(now - refilled_at_, 24h);
  balance_ = std::min(limits_.burst_bytes, balance_ + elapsed.count() * limits_.bytes_per_second / 1000);
  refilled_at_ = now;
}

std::vector<WriteBudget::Request> WriteBudget::Grant(const std::vector<Request>& requests, size_t count_max,
                                                     Instant now) {
  Refill(now);
  int64_t all_bytes = 0;
  for (const Request& request : requests) all_bytes += static_cast<int64_t>(request.bytes);

  next_wake_ = kNever;
  std::multimap<uint64_t, Request> queue;
  for (const Request& request : requests) {
    const int64_t other_bytes = all_bytes - static_cast<int64_t>(request.bytes);
    const Instant ready_at = request.due_since + Duration(other_bytes * 1000 / limits_.bytes_per_second);
    if (request.due_since != Instant() && ready_at > now) {
      next_wake_ = std::min(next_wake_, ready_at);
      continue;
    }
    const auto known = tags_.find(request.job->uid);
    queue.emplace(known != tags_.end() ? known->second : served_tag_ + request.bytes, request);
  }

  std::vector<Request> granted;
  for (; !queue.empty() && granted.size() < count_max; queue.erase(queue.begin())) {
    const auto& [tag, request] = *queue.begin();
    const auto bytes = static_cast<int64_t>(request.bytes);
    if (const int64_t missing = std::min(bytes, limits_.burst_bytes) - balance_; missing > 0) {
      next_wake_ = std::min(next_wake_, now + Duration(missing * 1000 / limits_.bytes_per_second + 1));
      break;
    }
    balance_ -= bytes;
    served_tag_ = std::max(served_tag_, tag);
    granted.push_back(request);
  }

  tags_.clear();
  for (const auto& [tag, request] : queue) tags_.emplace(request.job->uid, tag);
  return granted;
}

}  // namespace edgejobs::core
