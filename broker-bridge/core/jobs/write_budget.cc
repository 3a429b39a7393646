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
    const Instant ripe_at = request.due_since + Duration(other_bytes * 1000 / limits_.bytes_per_second);
    if (request.due_since != Instant() && ripe_at > now) {
      next_wake_ = std::min(next_wake_, ripe_at);
      continue;
    }
    const auto known = turns_.find(request.job->uid);
    queue.emplace(known != turns_.end() ? known->second : served_turn_ + request.bytes, request);
  }

  std::vector<Request> granted;
  for (; !queue.empty() && granted.size() < count_max; queue.erase(queue.begin())) {
    const auto& [turn, request] = *queue.begin();
    const auto bytes = static_cast<int64_t>(request.bytes);
    if (const int64_t missing = std::min(bytes, limits_.burst_bytes) - balance_; missing > 0) {
      next_wake_ = std::min(next_wake_, now + Duration(missing * 1000 / limits_.bytes_per_second + 1));
      break;
    }
    balance_ -= bytes;
    served_turn_ = std::max(served_turn_, turn);
    granted.push_back(request);
  }

  turns_.clear();
  for (const auto& [turn, request] : queue) turns_.emplace(request.job->uid, turn);
  return granted;
}

}  // namespace edgejobs::core
