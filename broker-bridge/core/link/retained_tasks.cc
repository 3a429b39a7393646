#include "broker-bridge/core/link/retained_tasks.h"

#include <algorithm>
#include <utility>

#include "broker-bridge/api/limits.h"

namespace edgejobs::core {
namespace {

constexpr Duration kSweepInterval = 10min;
// A broker may cap how many retained messages it hands over at once, so a sweep that found any repeats.
constexpr Duration kSweepAgainAfter = 5s;
// Each sweep also fetches the tasks of the running jobs, and takes those that are just closing for unwanted.
constexpr Duration kSweepAgainPerWanted = 5ms;
constexpr size_t kUnwantedMax = api::kNodesPerJobMax;

}  // namespace

void RetainedTasks::OnFound(std::string_view topic) {
  if (is_wanted_(topic)) {
    ++wanted_;
  } else if (unwanted_.size() < kUnwantedMax) {
    unwanted_.emplace(topic);
  }
}

void RetainedTasks::Advance() {
  if (!unwanted_.empty()) {
    outbox_.Offer([this] {
      if (unwanted_.empty()) return false;
      std::string topic = std::move(unwanted_.extract(unwanted_.begin()).value());
      // A retry or a namesake may have put its own task there since.
      if (!is_wanted_(topic)) outbox_.Clear(std::move(topic));
      sweep_at_ = now_.instant + std::min(kSweepInterval, kSweepAgainAfter + kSweepAgainPerWanted * wanted_);
      return true;
    });
  } else if (now_.instant >= sweep_at_) {
    sweep_at_ = now_.instant + kSweepInterval;
    wanted_ = 0;
    effects_.emplace_back(SweepTasks{});
  }
}

}  // namespace edgejobs::core
