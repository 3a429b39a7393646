#include "edgecore/executors/pull/pull_slots.h"

#include <algorithm>

#include "common/base/clock.h"

namespace edgejobs::pull {

void PullSlots::Join(Claimant& claimant) {
  line_.push_back(&claimant);
  Reconsider();
}

void PullSlots::Leave(Claimant& claimant) {
  std::erase(line_, &claimant);
  Reconsider();
}

size_t PullSlots::InUse() const {
  size_t in_use = 0;
  for (const Claimant* claimant : line_) in_use += claimant->SlotsHeld();
  return in_use;
}

void PullSlots::HandOut() {
  const Instant now = ReadClocks().instant;
  for (size_t free = count_ - InUse(); free > 0; --free) {
    Claimant* chosen = nullptr;
    for (Claimant* claimant : line_) {
      if (claimant->WantsSlotAt() > now) continue;
      if (chosen == nullptr || claimant->SlotsHeld() < chosen->SlotsHeld()) chosen = claimant;
    }
    if (chosen == nullptr || (free == 1 && chosen->SlotsHeld() > 0)) break;
    std::erase(line_, chosen);
    line_.push_back(chosen);
    chosen->TakeSlot();
  }

  // Whoever wants a slot already is served when one is given back.
  Instant wake = kNever;
  for (const Claimant* claimant : line_) {
    if (const Instant wanted = claimant->WantsSlotAt(); wanted > now) wake = std::min(wake, wanted);
  }
  timer_.SetAt(wake);
}

}  // namespace edgejobs::pull
