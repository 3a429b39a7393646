#include "broker-bridge/core/link/retained_tasks.h"

#include <utility>

#include "broker-bridge/api/limits.h"

namespace edgejobs::core {
namespace {

constexpr Duration kSweepInterval = 10min;
// A broker may cap how many retained messages it hands over at once, so a sweep that found any repeats.
constexpr Duration kSweepAgainAfter = 5s;
constexpr size_t kUnwantedMax = api::kNodesPerJobMax;

}  // namespace

void RetainedTasks::OnUnwanted(std::string topic) {
  if (unwanted_.size() < kUnwantedMax) unwanted_.insert(std::move(topic));
}

void RetainedTasks::Advance() {
  if (!unwanted_.empty()) {
    outbox_.Offer([this] {
      if (unwanted_.empty()) return false;
      outbox_.Clear(std::move(unwanted_.extract(unwanted_.begin()).value()));
      sweep_at_ = now_.instant + kSweepAgainAfter;
      return true;
    });
  } else if (now_.instant >= sweep_at_) {
    sweep_at_ = now_.instant + kSweepInterval;
    effects_.emplace_back(SweepTasks{});
  }
}

}  // namespace edgejobs::core
