#pragma once

#include <cstddef>
#include <vector>

#include "common/async/event_loop.h"

namespace edgejobs::pull {

// Shares a node's bound on parallel pulls between its jobs. A free slot goes to the job that holds the
// fewest, and among equals to the one that has waited longest. The last free slot is kept for a job that
// holds none, so that one job's stalled pulls cannot shut the others out.
class PullSlots {
 public:
  class Claimant {
   public:
    virtual size_t SlotsHeld() const = 0;
    // From when on it could use one more slot, or kNever.
    virtual Instant WantsSlotAt() const = 0;
    virtual void TakeSlot() = 0;

   protected:
    ~Claimant() = default;
  };

  PullSlots(EventLoop& loop, size_t count) : count_(count), timer_(loop, [this] { HandOut(); }) {}

  void Join(Claimant& claimant);
  void Leave(Claimant& claimant);
  // Call it when a claimant's answers have changed. Slots are handed out later, from the loop.
  void Reconsider() { timer_.SetAfter(0ms); }

  size_t InUse() const;

 private:
  void HandOut();

  size_t count_;
  std::vector<Claimant*> line_;
  Timer timer_;
};

}  // namespace edgejobs::pull
