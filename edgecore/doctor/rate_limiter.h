#pragma once

#include <algorithm>
#include <deque>
#include <string>

#include "common/base/time.h"

namespace edgejobs::doctor {

// How often a node sends a diagnosis. The broker can replay any request, and the uplink may be metered.
class RateLimiter {
 public:
  static constexpr int kBurst = 10;
  static constexpr Duration kInterval = 20s;
  // An answer can be lost, so the bridge asks again with the same nonce.
  static constexpr int kAnswersPerNonceMax = 3;

  bool IsUsedUp(const std::string& nonce) const {
    return std::ranges::count(answered_, nonce) >= kAnswersPerNonceMax;
  }

  Instant NextAllowed() const { return repaid_at_ - (kBurst - 1) * kInterval; }

  void Spend(const std::string& nonce, Instant now) {
    repaid_at_ = std::max(repaid_at_, now) + kInterval;
    if (answered_.size() == kNoncesMax) answered_.pop_front();
    answered_.push_back(nonce);
  }

 private:
  static constexpr size_t kNoncesMax = 256;

  Instant repaid_at_;  // When a whole burst is allowed again.
  std::deque<std::string> answered_;
};

}  // namespace edgejobs::doctor
