#include "broker-bridge/core/link/sender_budget.h"

#include <algorithm>
#include <utility>

namespace edgejobs::core {
namespace {

constexpr Duration kForgetGap = 1s;
// Lets the rest of a burst be counted first.
constexpr Duration kTellFirstAfter = 1s;
constexpr Duration kTellGap = 1min;

}  // namespace

bool SenderBudget::Admits(const std::string& node, size_t bytes) {
  const Instant now = now_.instant;
  // A quiet fleet then takes no memory here.
  if (now >= forget_at_) {
    forget_at_ = now + kForgetGap;
    std::erase_if(paid_at_, [&](const auto& sender) { return sender.second <= now; });
  }
  Instant& paid_at = paid_at_[node];
  const Instant with_this =
      std::max(paid_at, now) + kCostPerMessage + kCostPerKib * static_cast<int64_t>(bytes) / 1024;
  if (with_this <= now + kDebtMax) {
    paid_at = with_this;
    return true;
  }
  ++dropped_[node];
  if (!tell_at_.Has(node)) tell_at_.Set(node, now + kTellFirstAfter);
  return false;
}

std::optional<SenderBudget::Drops> SenderBudget::TakeDrops() {
  while (auto node = tell_at_.TakeDue(now_.instant)) {
    const auto dropped = dropped_.extract(*node);
    if (!dropped) continue;
    tell_at_.Set(*node, now_.instant + kTellGap);
    return Drops{*std::move(node), dropped.mapped()};
  }
  return std::nullopt;
}

}  // namespace edgejobs::core
