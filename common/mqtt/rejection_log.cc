#include "common/mqtt/rejection_log.h"

#include "common/base/clock.h"
#include "common/base/log.h"

namespace edgejobs::protocol {
namespace {

// Repeats are part of the protocol.
log::Level LevelOf(RejectReason reason) {
  return reason == RejectReason::kStale ? log::Level::kInfo : log::Level::kWarning;
}

}  // namespace

void RejectionLog::Count(const Rejection& rejection, std::string_view topic) {
  if (const auto line = tally_.Count(rejection, topic, ReadClocks().instant)) {
    log::Write(LevelOf(rejection.reason), *line);
  }
  report_.SetAt(tally_.NextSummary());
}

void RejectionLog::Report(Instant now) {
  while (const auto summary = tally_.TakeSummary(now)) log::Write(LevelOf(summary->reason), summary->line);
  report_.SetAt(tally_.NextSummary());
}

}  // namespace edgejobs::protocol
