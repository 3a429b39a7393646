#include "broker-bridge/core/run/slots.h"

#include <utility>

namespace edgejobs::core {

void Slots::SetGroupLimit(size_t limit) {
  if (limit == std::exchange(group_limit_, limit)) return;
  for (auto& [name, group] : groups_) Offer(group);
}

void Slots::Set(size_t node, Claim claim, const std::string& group) {
  Seat& seat = seats_[node];
  if (seat.group != nullptr) {
    seat.claim == Claim::kHolds ? --seat.group->holding : seat.group->waiting.erase({seat.claim, node});
    Offer(*seat.group);
  }
  seat = {claim, claim == Claim::kNone ? nullptr : &groups_[group]};
  if (seat.group == nullptr) return;
  if (claim == Claim::kHolds) {
    ++seat.group->holding;
  } else {
    seat.group->waiting.emplace(claim, node);
  }
  Offer(*seat.group);
}

void Slots::Offer(Group& group) {
  if (group.offered) heads_.erase(*std::exchange(group.offered, std::nullopt));
  if (group.waiting.empty() || group.holding >= group_limit_) return;
  group.offered = *group.waiting.begin();
  heads_.insert(*group.offered);
}

std::optional<size_t> Slots::Next() const {
  return heads_.empty() ? std::nullopt : std::optional(heads_.begin()->second);
}

}  // namespace edgejobs::core
