#include "broker-bridge/metrics/pages.h"

#include "broker-bridge/metrics/metrics.h"
#include "common/base/clock.h"

namespace edgejobs::metrics {
namespace {

// Well within the one second that the kubelet gives a probe by default.
constexpr Duration kLoopWaitMax = 250ms;
constexpr Duration kRefreshGapMax = 2s;

// Empty if the bridge is ready. Each reason hides those that follow from it.
std::string_view WhyNotReady(const MetricsSnapshot& snapshot) {
  if (!snapshot.crds_checked) return "waiting for the API server, to check the CRDs";
  if (!snapshot.reaches_lease) return "cannot read or write the Lease at the API server";
  if (!snapshot.term) return "";
  if (!snapshot.term->watches_current) return "the watches of the API server are not current";
  return snapshot.term->broker_up ? "" : "not connected to the broker";
}

http::Page Readiness(const MetricsSnapshot& snapshot) {
  const std::string_view reason = WhyNotReady(snapshot);
  if (!reason.empty()) return {http::kUnavailable, fmt::format("not ready: {}\n", reason)};
  return {http::kOk, snapshot.term ? "ok: leading\n" : "ok: standing by\n"};
}

}  // namespace

Pages::Pages(EventLoop& loop, std::function<MetricsSnapshot()> read, Duration stuck_after)
    : guard_(loop),
      read_(std::move(read)),
      stuck_after_(stuck_after),
      refresh_timer_(loop, [this] { Refresh(); }) {
  refresh_timer_.SetAfter(kRefreshGapMax);
}

http::Page Pages::Get(std::string_view path) {
  if (path != "/healthz" && path != "/readyz" && path != "/metrics")
    return {http::kNotFound, "not found: use /healthz, /readyz or /metrics\n"};
  const auto [snapshot, silence] = AskLoop();
  // An old snapshot would show a stuck bridge as leading, and hide it from the alerts.
  if (silence >= stuck_after_) {
    return {http::kUnavailable,
            fmt::format("the event loop has been stuck for {} s\n", WholeSeconds(silence))};
  }
  if (path == "/metrics") return {http::kOk, WriteMetrics(snapshot, started_), kMetricsContentType};
  return path == "/readyz" ? Readiness(snapshot) : http::Page{http::kOk, "ok\n"};
}

Pages::Answer Pages::AskLoop() {
  std::unique_lock lock(mutex_);
  const Instant now = ReadClocks().instant;
  if (!asked_at_) {
    asked_at_ = now;
    guard_.Post([this] { Refresh(); });
  }
  refreshed_.wait_for(lock, *asked_at_ + kLoopWaitMax - now, [this] { return !asked_at_; });
  return {snapshot_, asked_at_ ? now - *asked_at_ : 0ms};
}

void Pages::Refresh() {
  refresh_timer_.SetAfter(kRefreshGapMax);
  const MetricsSnapshot snapshot = read_();
  const std::lock_guard lock(mutex_);
  snapshot_ = snapshot;
  asked_at_.reset();
  refreshed_.notify_all();
}

}  // namespace edgejobs::metrics
