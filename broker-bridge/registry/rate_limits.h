#pragma once

#include <map>
#include <mutex>
#include <string>

#include "broker-bridge/registry/http.h"
#include "common/base/result.h"

namespace edgejobs::registry {

// A registry's word counts for this long at most, since a new login may lift its limit.
inline constexpr Duration kRetryAfterMax = 5min;

// The hosts that have answered HTTP 429 and named a time to come back, for all jobs. Safe from any thread.
class RateLimits {
 public:
  // Records a 429, and gives the error that names the limit.
  tl::unexpected<Error> Note(const std::string& host, const Reply& refusal);
  // The same error again, until the host's Retry-After has passed.
  Result<> Check(const std::string& host);

 private:
  struct Pause {
    Instant until;
    Error error;
  };

  std::mutex mutex_;
  std::map<std::string, Pause> pauses_;  // Guarded by mutex_.
};

}  // namespace edgejobs::registry
