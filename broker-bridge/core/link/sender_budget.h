#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// Limits how much each node may send, so that no node can keep the bridge from hearing the others. Each
// message costs its sender some time, and a sender may be only so far in debt.
class SenderBudget {
 public:
  static constexpr Duration kCostPerMessage = 20ms;
  static constexpr Duration kCostPerKib = 8ms;
  // Enough for a small result of every run that a node can have open.
  static constexpr Duration kDebtMax = 30s;

  struct Drops {
    std::string node;
    int64_t count = 0;
  };

  explicit SenderBudget(const Now& now) : now_(now) {}

  // False if the message must be dropped. That costs its sender nothing.
  bool Admits(const std::string& node, size_t bytes);

  // Drops that no earlier call has told of. It tells of each node soon, and then at most once a minute.
  std::optional<Drops> TakeDrops();
  Instant NextWake() const { return tell_at_.Earliest(); }

 private:
  const Now& now_;
  std::unordered_map<std::string, Instant> paid_at_;
  Instant forget_at_;
  std::map<std::string, int64_t> dropped_;
  Schedule<std::string> tell_at_;
};

}  // namespace edgejobs::core
