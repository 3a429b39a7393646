#include "broker-bridge/core/jobs/retained_tasks.h"

#include <utility>

namespace edgejobs::core {
namespace {

constexpr Duration kSweepInterval = 10min;
// A broker may cap how many retained messages it hands over at once, so a sweep that found any repeats.
constexpr Duration kSweepAgainAfter = 5s;

}  // namespace

void RetainedTasks::ClearDismissed(const IsWanted& is_wanted) {
  for (const auto& [node, job] : std::exchange(dismissed_, {})) {
    if (!is_wanted(node, job))
      effects_.emplace_back(ClearTask{topics_.OfTask(node, job.kind, job.name), job.name});
  }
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
