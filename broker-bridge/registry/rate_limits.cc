#include "broker-bridge/registry/rate_limits.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"

namespace edgejobs::registry {
namespace {

// Only numbers are taken from the header, which has the form "100;w=21600" or "100".
std::string DescribeLimit(std::string_view header) {
  const std::vector<std::string_view> parts = Split(header, ';');
  const auto count = ParseInteger(Trim(parts.front()));
  if (!count) return "";
  const std::string_view window = Trim(parts.back());
  const auto seconds = window.starts_with("w=") ? ParseInteger(window.substr(2)) : std::nullopt;
  return fmt::format(" of {} requests{}", *count, seconds ? fmt::format(" in {} s", *seconds) : "");
}

}  // namespace

tl::unexpected<Error> RateLimits::Note(const std::string& host, const Reply& refusal) {
  auto failure =
      Fail(ErrorKind::kUnavailable,
           "the bridge is over the rate limit{} at {} (HTTP 429); a login in imageSecrets may raise it",
           DescribeLimit(refusal.rate_limit), host);
  const Instant now = ReadClocks().instant;
  const std::lock_guard lock(mutex_);
  std::erase_if(pauses_, [&](const auto& entry) { return entry.second.until <= now; });
  pauses_[host] = {now + std::min(refusal.retry_after, kRetryAfterMax), failure.value()};
  return failure;
}

Result<> RateLimits::Check(const std::string& host) {
  const std::lock_guard lock(mutex_);
  const auto pause = pauses_.find(host);
  if (pause == pauses_.end() || pause->second.until <= ReadClocks().instant) return {};
  return tl::unexpected(pause->second.error);
}

}  // namespace edgejobs::registry
