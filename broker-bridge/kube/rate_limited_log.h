#pragma once

#include <optional>
#include <string>

#include "common/base/result.h"
#include "common/base/time.h"

namespace edgejobs::kube {

// Logs the failures of something that is tried again and again, with advice and without flooding the log.
class RateLimitedLog {
 public:
  // `activity` completes "cannot ...", and `if_missing` is the advice for a 404.
  RateLimitedLog(std::string activity, std::string if_missing)
      : activity_(std::move(activity)), if_missing_(std::move(if_missing)) {}

  void Failed(const Error& error);
  void Succeeded();

 private:
  std::string activity_;
  std::string if_missing_;
  std::optional<ErrorKind> reported_;
  Instant reported_at_ = Instant::min();
};

}  // namespace edgejobs::kube
