#include "common/mqtt/rejection_log.h"

#include "common/base/log.h"

namespace edgejobs::mqtt {
namespace {

// Repeats are part of the protocol.
log::Level LevelOf(protocol::RejectReason reason) {
  return reason == protocol::RejectReason::kStale ? log::Level::kInfo : log::Level::kWarning;
}

}  // namespace

void RejectionLog::Count(const protocol::Rejection& rejection, std::string_view topic) {
  if (const auto line = tally_.Count(rejection, topic, ReadClocks().instant)) {
    log::Write(LevelOf(rejection.reason), *line);
  }
  report_.SetAt(tally_.NextSummary());
}

void RejectionLog::Report(Instant now) {
  while (const auto summary = tally_.TakeSummary(now)) log::Write(LevelOf(summary->reason), summary->line);
  report_.SetAt(tally_.NextSummary());
}

}  // namespace edgejobs::mqtt
