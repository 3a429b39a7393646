#pragma once

#include <optional>

#include "broker-bridge/core/run/run_view.h"

namespace edgejobs::core {

// A run's offline nodes: it pings them, and gives up on them once the run has waited only for them for long
// enough.
class OfflineNodes {
 public:
  explicit OfflineNodes(const RunView& run) : run_(run) {}

  // Returns the nodes to give up on.
  std::vector<size_t> Advance();
  void RestartTimers();

  std::optional<Wait> Waiting() const;
  Instant NextWake() const;

 private:
  bool HoldUpTheRest() const;
  bool AreNeededAsCanaries() const;
  bool AreAllThatIsLeft() const { return HoldUpTheRest() && !AreNeededAsCanaries(); }
  Duration WaitMax() const;
  void Ping();

  const RunView& run_;
  std::optional<Now> wait_began_;
  Instant ping_at_ = kNever;
  int pings_ = 0;
  Instant first_pinged_at_;
};

}  // namespace edgejobs::core
