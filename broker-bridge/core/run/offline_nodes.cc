#include "broker-bridge/core/run/offline_nodes.h"
#include "common/base/text.h"

namespace edgejobs::core {
namespace {

// The first wait lets retained presence arrive.
constexpr Backoff kPingBackoff{500ms, 60s};
// A plan takes a node again when it returns, and its other late nodes wait for this run.
constexpr Duration kPlanOfflineWait = 10s;

}  // namespace

Duration OfflineNodes::WaitMax() const {
  return run_.policy.plan && !run_.policy.offline_wait ? kPlanOfflineWait : run_.policy.OfflineWait();
}

// Whether a plan's stage would be left empty without them, and let online nodes pass untried.
bool OfflineNodes::AreNeededAsCanaries() const {
  const JobStatus& status = run_.tracker.Status();
  if (!run_.policy.plan || run_.tracker.Count(ReasonCode::kLaterStage) == 0) return false;
  const auto has_tried = [&](const NodeStatus& node) {
    return node.stage == status.stage.number && node.IsCommitted();
  };
  const auto would_pass = [&](const NodeStatus& node) {
    return node.reason_code == ReasonCode::kLaterStage && run_.nodes.presence_tracker.IsOnline(node.name);
  };
  return std::ranges::none_of(status.nodes, has_tried) && std::ranges::any_of(status.nodes, would_pass);
}

bool OfflineNodes::HoldUpTheRest() const {
  const StatusTracker& tracker = run_.tracker;
  const size_t offline = tracker.Count(ReasonCode::kOffline);
  const size_t behind_them = tracker.Count(ReasonCode::kLaterStage) + tracker.Count(ReasonCode::kLockstep);
  return offline > 0 && tracker.Count(NodePhase::kInProgress) == 0 &&
         tracker.Count(NodePhase::kPending) == offline + behind_them;
}

std::vector<size_t> OfflineNodes::Advance() {
  const Now now = run_.context.now;
  std::vector<size_t> given_up;
  if (!AreAllThatIsLeft()) {
    // The timer keeps running while a window is closed, or a wait longer than the window would never end. It
    // also does in lockstep, where the others' confirmations lapse while they wait for the offline nodes.
    const StatusTracker& tracker = run_.tracker;
    const bool lapsed =
        tracker.Status().work.task.lockstep && tracker.Count(ReasonCode::kOffline) > 0 &&
        tracker.Count(NodePhase::kInProgress) == 0 &&
        tracker.Count(ReasonCode::kConfirmation) + tracker.Count(ReasonCode::kLocalConfirmation) > 0;
    if (tracker.Count(ReasonCode::kOutsideWindow) == 0 && !lapsed) wait_began_.reset();
  } else if (!wait_began_) {
    RestartTimers();  // Their last chance begins with a fresh round of pings.
    wait_began_ = now;
  } else if (pings_ > 0 && run_.nodes.presence_tracker.HasUnsentPings(first_pinged_at_)) {
    wait_began_ = now;  // It counts from when the last of them was asked.
  } else if (pings_ > 0 && run_.context.heard_until >= wait_began_->instant + WaitMax()) {
    wait_began_.reset();
    for (size_t node = 0; node < run_.tracker.Size(); ++node) {
      const NodeStatus& status = run_.tracker.Node(node);
      const bool would_be_next = run_.policy.plan && status.reason_code == ReasonCode::kLaterStage &&
                                 !run_.nodes.presence_tracker.IsOnline(status.name);
      if (status.reason_code == ReasonCode::kOffline || would_be_next) given_up.push_back(node);
    }
  }
  Ping();
  return given_up;
}

void OfflineNodes::Ping() {
  Context& context = run_.context;
  if (run_.tracker.Count(ReasonCode::kOffline) == 0) {
    ping_at_ = kNever;
  } else if (ping_at_ == kNever) {
    pings_ = 0;
    ping_at_ = context.now.instant + kPingBackoff.Wait(pings_, context.random);
  } else if (context.heard_until >= ping_at_) {
    if (pings_ == 0) first_pinged_at_ = context.now.instant;
    // After a backlog, the answers still need their time.
    if (pings_ == 0 && wait_began_ && context.now.instant >= ping_at_ + kPingBackoff.first)
      wait_began_ = context.now;
    for (const NodeStatus& node : run_.tracker.Status().nodes) {
      if (node.reason_code == ReasonCode::kOffline) run_.nodes.presence_tracker.Ping(node.name);
    }
    ping_at_ = context.now.instant + kPingBackoff.Wait(++pings_, context.random);
  }
}

void OfflineNodes::RestartTimers() {
  wait_began_.reset();
  ping_at_ = kNever;
}

std::optional<Wait> OfflineNodes::Waiting() const {
  if (HoldUpTheRest() && AreNeededAsCanaries())
    return Wait{
        fmt::format("waiting for a node of stage {} to come online", run_.tracker.Status().stage.number)};
  if (!wait_began_ || !AreAllThatIsLeft()) return std::nullopt;
  const size_t count = run_.tracker.Count(ReasonCode::kOffline);
  return Wait{"waiting for " + Counted(count, "offline node"), wait_began_->wall + WaitMax()};
}

Instant OfflineNodes::NextWake() const {
  return std::min(
      ping_at_, wait_began_ && pings_ > 0 && AreAllThatIsLeft() ? wait_began_->instant + WaitMax() : kNever);
}

}  // namespace edgejobs::core
