#pragma once

#include "common/async/event_loop.h"
#include "common/base/clock.h"
#include "common/protocol/rejections.h"

namespace edgejobs::protocol {

// Logs what a RejectionTally lets through. The counts that it held back follow within a minute, or when this
// is destroyed, so the log always ends with the true totals.
class RejectionLog {
 public:
  explicit RejectionLog(EventLoop& loop) : report_(loop, [this] { Report(ReadClocks().instant); }) {}
  RejectionLog(const RejectionLog&) = delete;
  RejectionLog& operator=(const RejectionLog&) = delete;
  ~RejectionLog() { Report(kNever); }

  void Count(const Rejection& rejection, std::string_view topic);
  uint64_t Total(RejectReason flaw) const { return tally_.Total(flaw); }

 private:
  void Report(Instant now);

  RejectionTally tally_;
  Timer report_;
};

}  // namespace edgejobs::protocol
