#pragma once

#include <map>
#include <string>

#include "broker-bridge/core/run/scope.h"

namespace edgejobs::core {

// The health checks at the end of a stage's soak. Each node that succeeded is asked until it passes, and is
// marked unhealthy if it has not by the timeout.
class HealthRound {
 public:
  explicit HealthRound(const Scope& scope);

  // False if the report is not for this round.
  bool OnReport(size_t node, const protocol::HealthReport& report);
  // True once the round is over.
  bool Advance();

  Instant NextWake() const { return std::min(ask_at_, began_.instant + scope_.policy.Timeout()); }
  WallTime Deadline() const { return began_.wall + scope_.policy.Timeout(); }

 private:
  const Scope& scope_;
  const std::string nonce_;
  const Now began_;
  std::map<size_t, std::string> unproven_;  // With the reason that each last gave.
  Instant ask_at_;
  int asks_ = 0;
};

}  // namespace edgejobs::core
