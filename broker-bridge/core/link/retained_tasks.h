#pragma once

#include <set>
#include <string>

#include "broker-bridge/core/link/outbox.h"

namespace edgejobs::core {

// Sweeps the broker for retained tasks that nobody wants, and clears them. A cancel or a close takes its task
// with it, so these are the ones that an earlier bridge left.
class RetainedTasks {
 public:
  RetainedTasks(Effects& effects, const Now& now, Outbox& outbox)
      : effects_(effects), now_(now), outbox_(outbox) {}

  void SweepSoon() { sweep_at_ = now_.instant; }
  // The sweep has found a task that no run wants.
  void OnUnwanted(std::string topic);

  void Advance();
  Instant NextWake() const { return unwanted_.empty() ? sweep_at_ : kNever; }

 private:
  Effects& effects_;
  const Now& now_;
  Outbox& outbox_;
  std::set<std::string> unwanted_;
  Instant sweep_at_;
};

}  // namespace edgejobs::core
