#pragma once

#include <optional>

#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {

struct World;

// A broker that lies. It has seen every message, and has no key that anyone trusts.
class Attacker {
 public:
  explicit Attacker(World& world) : world_(world) {}

  void Replay();
  // Repeats the tasks and go-aheads that one node got, in their order.
  void ReplayGoAhead();
  // Makes up a success, a task or a cancel for a run that it has seen.
  void Forge();
  // Changes a body and keeps its signature.
  void Alter();
  // Passes one node's message off as another's.
  void Misaddress();

 private:
  // Prefers what concerns a job.
  std::optional<Packet> Overheard();

  World& world_;
};

}  // namespace edgejobs::simulation
