#pragma once

#include "common/base/clock.h"
#include "common/base/random.h"
#include "tests/support/faults/rig.h"

namespace edgejobs::chaos {

// Kills, stops and pauses parts at random, several at a time, and makes the broker lie. It prints each step.
class Faults {
 public:
  Faults(const test::Stack& stack, test::Rig& rig, int nodes, uint64_t seed);

  // Leaves the last faults in place. Returns how many there were.
  int Run(Duration length);

 private:
  void Strike(const std::string& part);
  void RestoreWhatIsDue();
  void Tamper();
  void Say(std::string_view action, std::string_view object) const;

  const test::Stack& stack_;
  test::Rig& rig_;
  Random random_;
  const std::string unwanted_image_;
  const Instant began_ = ReadClocks().instant;
  std::vector<std::string> targets_;  // A part that is listed more often is struck more often.
  std::map<std::string, Instant> restore_at_;
  int count_ = 0;
};

}  // namespace edgejobs::chaos
