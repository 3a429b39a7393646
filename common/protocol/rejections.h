#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.h"

namespace edgejobs::protocol {

enum class RejectReason {
  kOversized,
  kMalformed,
  kBadSignature,
  kMisaddressed,
  kUnknownSender,
  kStale,
  kOverBudget
};
inline constexpr size_t kRejectReasonCount = 7;

// Why a message from the broker was not acted on.
struct Rejection {
  RejectReason reason;
  std::string detail;
};

// Counts rejected messages, and lets one log line a minute through for each reason.
class RejectionTally {
 public:
  struct Summary {
    RejectReason reason;
    std::string line;
  };

  // The line to log, if one is due.
  std::optional<std::string> Count(const Rejection& rejection, std::string_view topic, Instant now);

  // A line for a reason whose minute is over, and whose total has risen since its last line.
  std::optional<Summary> TakeSummary(Instant now);
  Instant NextSummary() const;

  uint64_t Total(RejectReason reason) const { return tallies_.at(static_cast<size_t>(reason)).total; }

 private:
  struct Tally {
    uint64_t total = 0;
    uint64_t logged = 0;
    Instant quiet_until;
  };
  std::array<Tally, kRejectReasonCount> tallies_{};
};

}  // namespace edgejobs::protocol
