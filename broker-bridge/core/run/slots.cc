#include "broker-bridge/core/run/slots.h"

#include <utility>

namespace edgejobs::core {

void Slots::SetGroupLimit(size_t limit) {
  if (limit == std::exchange(group_limit_, limit)) return;
  for (auto& [name, group] : groups_) UpdateHead(group);
}

void Slots::Set(size_t node, State state, const std::string& group) {
  Member& member = members_[node];
  if (member.group != nullptr) {
    member.state == State::kHasSlot ? --member.group->slots_taken
                                    : member.group->waiting.erase({member.state, node});
    UpdateHead(*member.group);
  }
  member = {state, state == State::kNone ? nullptr : &groups_[group]};
  if (member.group == nullptr) return;
  if (state == State::kHasSlot) {
    ++member.group->slots_taken;
  } else {
    member.group->waiting.emplace(state, node);
  }
  UpdateHead(*member.group);
}

void Slots::UpdateHead(Group& group) {
  if (group.head) heads_.erase(*std::exchange(group.head, std::nullopt));
  if (group.waiting.empty() || group.slots_taken >= group_limit_) return;
  group.head = *group.waiting.begin();
  heads_.insert(*group.head);
}

std::optional<size_t> Slots::Next() const {
  return heads_.empty() ? std::nullopt : std::optional(heads_.begin()->second);
}

}  // namespace edgejobs::core
