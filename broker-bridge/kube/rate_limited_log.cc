#include "broker-bridge/kube/rate_limited_log.h"

#include "broker-bridge/kube/client.h"
#include "common/base/clock.h"
#include "common/base/log.h"

namespace edgejobs::kube {
namespace {

constexpr Duration kNewErrorInterval = 5s;
constexpr Duration kSameErrorInterval = 5min;

}  // namespace

void RateLimitedLog::Failed(const Error& error) {
  const Instant now = ReadClocks().instant;
  if (now < reported_at_ + (reported_ == error.kind ? kSameErrorInterval : kNewErrorInterval)) {
    log::Debug("cannot {}: {}", activity_, error.message);
    return;
  }
  reported_ = error.kind;
  reported_at_ = now;
  std::string advice;
  if (error.kind == ErrorKind::kDenied) advice = fmt::format("{}; ", kRbacAdvice);
  if (error.kind == ErrorKind::kNotFound) advice = if_missing_ + "; ";
  log::Warning("cannot {}: {} ({}still trying)", activity_, error.message, advice);
}

void RateLimitedLog::Succeeded() {
  if (reported_) log::Info("can {} again", activity_);
  reported_.reset();
}

}  // namespace edgejobs::kube
