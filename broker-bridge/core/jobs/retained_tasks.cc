#include "broker-bridge/core/jobs/retained_tasks.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace edgejobs::core {
namespace {

constexpr Duration kSweepInterval = 10min;
// A broker may cap how many retained messages it hands over at once, so a sweep that found any repeats.
constexpr Duration kSweepAgainAfter = 5s;

}  // namespace

// Each clear goes right behind its dismissal. Otherwise, in a large job, a node that reconnects in between
// would get the task again.
void RetainedTasks::ClearDismissed(const IsWanted& is_wanted) {
  if (dismissed_.empty()) return;
  Effects earlier = std::exchange(effects_, {});
  effects_.reserve(earlier.size() + dismissed_.size());
  auto next = earlier.begin();
  const auto keep_until = [&](Effects::iterator end) {
    std::move(std::exchange(next, end), end, std::back_inserter(effects_));
  };
  for (const auto& [node, job, effects_before] : std::exchange(dismissed_, {})) {
    keep_until(earlier.begin() + static_cast<ptrdiff_t>(effects_before));
    if (!is_wanted(node, job))
      effects_.emplace_back(ClearTask{topics_.OfTask(node, job.kind, job.name), job.name});
  }
  keep_until(earlier.end());
}

void RetainedTasks::SweepIfDue() {
  if (now_.instant < sweep_at_) return;
  sweep_at_ = now_.instant + kSweepInterval;
  effects_.emplace_back(SweepTasks{});
}

void RetainedTasks::OnUnwanted(std::string topic) {
  effects_.emplace_back(ClearTask{std::move(topic)});
  sweep_at_ = now_.instant + kSweepAgainAfter;
}

}  // namespace edgejobs::core
