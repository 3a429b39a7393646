#pragma once

#include <functional>
#include <string>
#include <vector>

#include "broker-bridge/core/effects.h"
#include "common/protocol/topics.h"

namespace edgejobs::core {

// Leaves no task retained at the broker once nobody wants it. A cancel or a close takes its task with it, and
// a sweep of the broker finds the tasks that an earlier bridge left.
class RetainedTasks {
 public:
  // Whether a run of any job with this kind and name needs the node to have its task. They all share one
  // topic.
  using IsWanted = std::function<bool(const std::string& node, const protocol::JobRef& namesake)>;

  RetainedTasks(Effects& effects, const Now& now, const protocol::Topics& topics)
      : effects_(effects), now_(now), topics_(topics) {}

  // The next effect is a cancel or a close.
  void OnDismissing(const std::string& node, const protocol::JobRef& job) {
    dismissed_.push_back({node, job, effects_.size() + 1});
  }
  // Call once the runs have advanced, since a newer one may need the topic by then.
  void ClearDismissed(const IsWanted& is_wanted);

  void SweepSoon() { sweep_at_ = now_.instant; }
  void SweepIfDue();
  // The sweep has found a task that no run wants.
  void OnUnwanted(std::string topic);
  Instant NextSweep() const { return sweep_at_; }

 private:
  struct Dismissal {
    std::string node;
    protocol::JobRef job;
    size_t effects_before = 0;  // Those that go before its clear.
  };

  Effects& effects_;
  const Now& now_;
  const protocol::Topics& topics_;
  std::vector<Dismissal> dismissed_;
  Instant sweep_at_;
};

}  // namespace edgejobs::core
