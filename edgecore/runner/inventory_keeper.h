#pragma once

#include <map>
#include <optional>
#include <string>

#include "edgecore/runner/plan_records.h"
#include "edgecore/runner/replay_limits.h"

namespace edgejobs::runner {

// Decides when the node looks at what it has, and what it tells the bridge of that. Each change costs a
// message and a write in the cluster, so it evens out what wavers.
class InventoryKeeper {
 public:
  // A replayed request can draw the whole list, so answers come in a burst, and then one at each interval.
  static constexpr int kAnswerBurst = 20;
  static constexpr Duration kAnswerInterval = 5s;

  InventoryKeeper(Context& context, Duration interval, PlanRecords& plans)
      : context_(context), interval_(interval), plans_(plans) {}

  bool IsOn() const { return interval_ > 0s; }
  void On(const protocol::ShowInventory& request);
  // What the node has may have changed. A change has watched its target's health itself.
  void OnRunEnded(protocol::Kind kind);
  // True if the node now has something else than before.
  bool On(InventoryTaken taken);
  // Call it after each event. It begins or abandons a look, and answers a request.
  void Advance(bool is_changing);
  Instant NextWake() const;

  // For presence.
  std::string Hash();
  // For a final result: nothing while a look is owed, and the list only if it has not been sent.
  protocol::InventoryNews TakeNews();
  // Whether the bridge has been sent the present list, or is about to be.
  bool IsTold() { return request_ || told_hash_ == Hash(); }

 private:
  // Shows bad news at once. Each time that it comes again, good news must last twice as many looks.
  class Damper {
   public:
    bool Show(bool is_good);

   private:
    bool shows_good_ = true;
    int flaps_ = 0;
    int good_looks_ = 0;
  };
  struct TargetDampers {
    Damper health;
    Damper version;
  };

  void EvenOut(protocol::Inventory& seen);
  void CutImages(protocol::Inventory& seen) const;
  const protocol::Inventory& Current();
  void LookAgain(Instant time);
  void Answer();
  Instant AnswerDue() const;

  Context& context_;
  const Duration interval_;
  PlanRecords& plans_;
  std::vector<protocol::Probe> probes_;
  std::string sealed_deliveries_;  // The probes' ids change with what these hold.
  std::optional<protocol::Inventory>
      last_look_;  // Evened out and cut. Current() adds its plans and its hash.
  std::map<std::string, TargetDampers> dampers_;

  bool is_looking_ = false;
  bool is_changing_ = false;
  bool owes_look_ = true;        // The last one does not count.
  bool owes_next_look_ = false;  // Nor will the one under way.
  Instant look_at_;
  Instant looked_at_;

  std::optional<protocol::ShowInventory> request_;  // The latest, until it is answered.
  AnswerPace pace_{kAnswerBurst, kAnswerInterval};
  std::string told_hash_;
};

}  // namespace edgejobs::runner
