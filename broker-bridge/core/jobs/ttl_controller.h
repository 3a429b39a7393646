#pragma once

#include <map>

#include "broker-bridge/core/api_types.h"
#include "broker-bridge/core/context.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// Deletes finished jobs when their time to live is over. It goes by the watch alone, so they need not be in
// memory, and a deletion is fenced, so that it cannot hit a job that has been retried meanwhile.
class TtlController {
 public:
  explicit TtlController(Context& context) : context_(context) {}

  void OnSeen(const JobSnapshot& snapshot);
  void Forget(const protocol::JobRef& job);

  void Advance();
  Instant NextWake() const { return std::max(check_at_.Earliest(), next_deletion_at_); }

 private:
  struct Expiring {
    std::string resource_version;
    WallTime expiry;
  };

  Context& context_;
  std::map<protocol::JobRef, Expiring> expiring_;
  Schedule<protocol::JobRef> check_at_;
  Instant next_deletion_at_;
};

}  // namespace edgejobs::core
