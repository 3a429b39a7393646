#include "broker-bridge/core/run/gates.h"

namespace edgejobs::core {
namespace {

using protocol::Consent;

Consent StoredNeed(const NodeStatus& node) {
  if (node.reason_code == ReasonCode::kConfirmation) return Consent::kConfirmation;
  return node.reason_code == ReasonCode::kLocalConfirmation ? Consent::kLocalConfirmation : Consent::kNone;
}

Wait NodesWaitFor(size_t count, std::string_view what) {
  return {fmt::format("{} {} waiting for {}", count, count == 1 ? "node is" : "nodes are", what)};
}

}  // namespace

bool Gates::Refresh() {
  const StatusTracker& tracker = run_.tracker;
  const JobStatus& status = tracker.Status();
  now_ = {.stopped = tracker.IsStopped(),
          .paused = run_.policy.paused || status.pause || draining_ || !run_.policy.problem.empty(),
          .window_open = IsWindowOpen(),
          .stage = status.stage.number,
          .slowest_position = status.work.task.lockstep ? tracker.SlowestPosition() : 0,
          .lock_changes = tracker.Count(ReasonCode::kOtherJob) > 0 ? run_.nodes.locks.Changes() : 0};
  return now_ != std::exchange(seen_, now_);
}

bool Gates::IsWindowOpen() {
  const std::optional<api::Window>& window = run_.policy.window;
  if (!window) return true;
  const WallTime now = run_.context.now.wall;
  const bool open = window->IsOpen(now);
  if (!seen_ || open != seen_->window_open || now >= window_change_) window_change_ = window->NextChange(now);
  return open;
}

Gates::Answer Gates::Ask(const NodeStatus& node, std::optional<Consent> needs) const {
  Answer answer = AskAllButPresence(node, needs);
  if (answer.reason_code == ReasonCode::kStopped || run_.nodes.presence_tracker.IsOnline(node.name))
    return answer;
  if (answer.reason_code == ReasonCode::kQueued) return {ReasonCode::kOffline};
  answer.reason = fmt::format("the node is offline, and {}",
                              answer.reason.empty() ? Explain(answer.reason_code) : answer.reason);
  return answer;
}

Gates::Answer Gates::AskAllButPresence(const NodeStatus& node, std::optional<Consent> needs) const {
  if (now_.stopped) return {ReasonCode::kStopped};
  if (node.hold) {
    const Consent need = needs.value_or(StoredNeed(node));
    if (!HasConsent(node, need))
      return {need == Consent::kConfirmation ? ReasonCode::kConfirmation : ReasonCode::kLocalConfirmation};
  }
  if (!stages_.Admits(node)) return {ReasonCode::kLaterStage};
  if (node.hold && run_.tracker.Status().work.task.lockstep) {
    // Nobody waits for a node that another job has, so that must be certain.
    const bool in_doubt = run_.tracker.Count(ReasonCode::kOtherJob) > 0 && run_.nodes.locks.IsInDoubt();
    if (in_doubt || !run_.tracker.AllHaveReached(node.hold->before)) return {ReasonCode::kLockstep};
  }
  if (now_.paused) return {ReasonCode::kPaused};
  if (!now_.window_open && (node.hold || !run_.kind.prepares_outside_window))
    return {ReasonCode::kOutsideWindow};
  // A node at a hold has the lock already.
  if (!run_.kind.exclusive || node.hold) return {};
  const NodeLockQueue::Entry* blocker = run_.nodes.locks.Blocker(run_.tracker, node.name);
  if (blocker == nullptr) return {};
  return {ReasonCode::kOtherJob, fmt::format("waiting for {} {} to end on this node",
                                             InfoOf(blocker->job.kind).name, blocker->job.name)};
}

bool Gates::IsConfirmed(const NodeStatus& node) const {
  const Confirmation& confirmation = run_.policy.confirmation;
  return confirmation.run == run_.tracker.Status().run &&
         (confirmation.all || confirmation.nodes.contains(node.name));
}

bool Gates::HasConsent(const NodeStatus& node, Consent needs) const {
  return needs == Consent::kNone || (needs == Consent::kConfirmation && IsConfirmed(node));
}

// Names one job, and prefers a paused one, since that will not end by itself.
std::string Gates::DescribeBlockers() const {
  const NodeLockQueue::Entry* named = nullptr;
  bool several = false;
  for (const NodeStatus& node : run_.tracker.Status().nodes) {
    if (node.reason_code != ReasonCode::kOtherJob) continue;
    const NodeLockQueue::Entry* blocker = run_.nodes.locks.Blocker(run_.tracker, node.name);
    if (blocker == nullptr || blocker == named) continue;
    several = named != nullptr;
    if (!several || (blocker->IsPaused() && !named->IsPaused())) named = blocker;
  }
  if (named == nullptr) return "another job";
  return fmt::format("{}the {}job {}", several ? "other jobs, such as " : "",
                     named->IsPaused() ? "paused " : "", named->job.name);
}

std::optional<Wait> Gates::Waiting() {
  const StatusTracker& tracker = run_.tracker;
  if (draining_) return Wait{"waiting for the nodes in progress, before a new run starts"};
  if (const std::optional<Pause>& pause = tracker.Status().pause; pause || run_.policy.paused) {
    return Wait{fmt::format("paused{}; continue with: kubectl edgejobs resume {}",
                            pause ? ": " + pause->reason : "", job_name_)};
  }
  if (tracker.Count(ReasonCode::kOutsideWindow) > 0)
    return Wait{std::string(Explain(ReasonCode::kOutsideWindow)), window_change_};
  if (const size_t count =
          tracker.Count(ReasonCode::kConfirmation) + tracker.Count(ReasonCode::kLocalConfirmation);
      count > 0) {
    return NodesWaitFor(count, "confirmation");
  }
  if (const size_t count = tracker.Count(ReasonCode::kOtherJob); count > 0) {
    const std::pair now(run_.nodes.locks.Changes(), count);
    if (std::exchange(blockers_as_of_, now) != now) blockers_ = DescribeBlockers();
    return NodesWaitFor(count, blockers_);
  }
  return std::nullopt;
}

Instant Gates::NextWake() const { return run_.policy.window ? run_.context.WakeFor(window_change_) : kNever; }

}  // namespace edgejobs::core
