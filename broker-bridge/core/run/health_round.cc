#include "broker-bridge/core/run/health_round.h"

namespace edgejobs::core {
namespace {

constexpr Backoff kAskBackoff{2s, 20s};

}  // namespace

HealthRound::HealthRound(const Scope& scope)
    : scope_(scope), nonce_(scope.context.random.Id()), began_(scope.context.now) {
  const StatusTracker& tracker = scope.tracker;
  for (size_t node = 0; node < tracker.Size(); ++node) {
    const NodeStatus& status = tracker.Node(node);
    if (status.stage == tracker.Status().stage.number && status.CountsAsSucceeded()) {
      unproven_.emplace(node, "it did not answer");
    }
  }
}

bool HealthRound::OnReport(size_t node, const protocol::HealthReport& report) {
  const auto entry = unproven_.find(node);
  if (!report.nonce.starts_with(nonce_) || entry == unproven_.end()) return false;
  entry->second = report.reason;
  if (report.healthy) unproven_.erase(entry);
  return true;
}

bool HealthRound::Advance() {
  Context& context = scope_.context;
  StatusTracker& tracker = scope_.tracker;
  if (context.now.instant >= began_.instant + scope_.policy.Timeout()) {
    for (const auto& [node, reason] : std::exchange(unproven_, {})) {
      tracker.SetNode(node, NodePhase::kSuccessful, ReasonCode::kUnhealthy,
                      fmt::format("{}: {}", Explain(ReasonCode::kUnhealthy), reason));
    }
  }
  if (context.now.instant >= ask_at_) {
    // A node answers a nonce that it knows from memory, and it must look again.
    const std::string nonce = fmt::format("{}-{}", nonce_, asks_);
    for (const auto& [node, reason] : unproven_) {
      context.SendTo(tracker.Node(node).name,
                     protocol::HealthCheck{nonce, tracker.Status().work.task.target});
    }
    ask_at_ = context.now.instant + kAskBackoff.Wait(asks_++, context.random);
  }
  return unproven_.empty();
}

}  // namespace edgejobs::core
