#pragma once

#include <optional>

#include "broker-bridge/core/run/scope.h"

namespace edgejobs::core {

// A run's offline nodes: it pings them, and gives up on them once the run has waited only for them for long
// enough.
class OfflineNodes {
 public:
  explicit OfflineNodes(const Scope& scope) : scope_(scope) {}

  // The nodes whose wait is over.
  std::vector<size_t> Advance();
  void RestartTimers();

  std::optional<Wait> Waiting() const;
  Instant NextWake() const;

 private:
  bool HoldUpTheRun() const;
  void Ping();

  const Scope& scope_;
  std::optional<Now> wait_began_;
  Instant ping_at_ = kNever;
  int pings_ = 0;
};

}  // namespace edgejobs::core
