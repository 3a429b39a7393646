#pragma once

#include "common/async/event_loop.h"
#include "common/base/clock.h"
#include "common/protocol/rejections.h"

namespace edgejobs::mqtt {

// Logs what a RejectionTally lets through. The counts that it held back follow within a minute, or when this
// is destroyed, so the log always ends with the true totals.
class RejectionLog {
 public:
  explicit RejectionLog(EventLoop& loop) : report_(loop, [this] { Report(ReadClocks().instant); }) {}
  RejectionLog(const RejectionLog&) = delete;
  RejectionLog& operator=(const RejectionLog&) = delete;
  ~RejectionLog() { Report(kNever); }

  void Count(const protocol::Rejection& rejection, std::string_view topic);
  uint64_t Total(protocol::RejectReason reason) const { return tally_.Total(reason); }

 private:
  void Report(Instant now);

  protocol::RejectionTally tally_;
  Timer report_;
};

}  // namespace edgejobs::mqtt
