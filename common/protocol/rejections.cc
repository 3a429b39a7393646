#include "common/protocol/rejections.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/enum_names.h"
#include "common/base/text.h"

namespace edgejobs::protocol {
namespace {

constexpr Duration kQuietTime = 1min;
constexpr size_t kTopicBytesShown = 256;
constexpr EnumNames<RejectReason, kRejectReasonCount> kRejectReasons{
    {"oversized", "malformed", "bad signature", "misaddressed", "unknown sender", "stale", "over budget"}};

}  // namespace

std::optional<std::string> RejectionTally::Count(const Rejection& rejection, std::string_view topic,
                                                 Instant now) {
  Tally& tally = tallies_.at(static_cast<size_t>(rejection.reason));
  ++tally.total;
  if (now < tally.quiet_until) return std::nullopt;
  tally.quiet_until = now + kQuietTime;
  tally.logged = tally.total;
  return fmt::format("ignored a message on {}: {} ({}: {} so far)", Shorten(topic, kTopicBytesShown),
                     rejection.detail, kRejectReasons.Of(rejection.reason), tally.total);
}

std::optional<RejectionTally::Summary> RejectionTally::TakeSummary(Instant now) {
  for (size_t index = 0; index < kRejectReasonCount; ++index) {
    Tally& tally = tallies_.at(index);
    if (tally.logged == tally.total || now < tally.quiet_until) continue;
    tally.quiet_until = std::min(now, kNever - kQuietTime) + kQuietTime;
    const uint64_t more = tally.total - std::exchange(tally.logged, tally.total);
    const auto reason = static_cast<RejectReason>(index);
    return Summary{
        reason, fmt::format("ignored {} more ({}: {} so far)", more, kRejectReasons.Of(reason), tally.total)};
  }
  return std::nullopt;
}

Instant RejectionTally::NextSummary() const {
  Instant next = kNever;
  for (const Tally& tally : tallies_) {
    if (tally.logged != tally.total) next = std::min(next, tally.quiet_until);
  }
  return next;
}

}  // namespace edgejobs::protocol
