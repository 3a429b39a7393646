#pragma once

#include <functional>
#include <set>
#include <string>

#include "broker-bridge/core/link/outbox.h"

namespace edgejobs::core {

// Sweeps the broker for retained tasks that nobody wants, and clears them. A cancel or a close takes its task
// with it, so these are the ones that an earlier bridge left.
class RetainedTasks {
 public:
  // Whether a run looks after the task on this topic.
  using IsWanted = std::function<bool(std::string_view topic)>;

  RetainedTasks(Effects& effects, const Now& now, Outbox& outbox, IsWanted is_wanted)
      : effects_(effects), now_(now), outbox_(outbox), is_wanted_(std::move(is_wanted)) {}

  void SweepSoon() { sweep_at_ = now_.instant; }
  void OnFound(std::string_view topic);

  void Advance();
  Instant NextWake() const { return unwanted_.empty() ? sweep_at_ : kNever; }

 private:
  Effects& effects_;
  const Now& now_;
  Outbox& outbox_;
  const IsWanted is_wanted_;
  std::set<std::string> unwanted_;
  int64_t wanted_ = 0;  // How many the last sweep found.
  Instant sweep_at_;
};

}  // namespace edgejobs::core
