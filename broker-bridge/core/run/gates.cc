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
  const Nodes& nodes = run_.nodes;
  const bool minds_locks =
      run_.kind.exclusive && (tracker.Count(ReasonCode::kOtherJob) > 0 || nodes.locks.HasSuperseder());
  now_ = {.stopped = tracker.IsStopped(),
          .paused = run_.policy.paused || status.pause || draining_ || !run_.policy.problem.empty(),
          .draining = draining_,
          .window_changes = windows_.Refresh() + download_windows_.Refresh(),
          .stage = status.stage.number,
          .slowest_position = status.work.task.lockstep ? tracker.SlowestPosition() : 0,
          .lock_changes = minds_locks ? nodes.locks.Changes() : 0,
          .busy_changes = tracker.Count(ReasonCode::kGroupBusy) > 0 ? nodes.busy.Changes() : 0,
          .claim_changes = run_.policy.plan ? nodes.plans.Changes() : 0};
  return now_ != std::exchange(seen_, now_);
}

Gates::Answer Gates::Ask(const NodeStatus& node, std::optional<Consent> needs) const {
  Answer answer = AskAllButPresence(node, needs);
  if (answer.reason_code == ReasonCode::kStopped || run_.nodes.presence_tracker.IsOnline(node.name))
    return answer;
  // A plan must not wait for ever for somebody to attend to a device that may never return.
  const auto needs_somebody = {ReasonCode::kConfirmation, ReasonCode::kLocalConfirmation,
                               ReasonCode::kNoTimeZone};
  if (answer.reason_code == ReasonCode::kQueued ||
      (run_.policy.plan && std::ranges::count(needs_somebody, answer.reason_code) > 0))
    return {ReasonCode::kOffline};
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
    // This comes first, since what follows depends on which nodes other jobs have.
    if (Answer overtaken = AskOtherJobs(node); overtaken.reason_code != ReasonCode::kQueued) return overtaken;
    // Nobody waits for a node that another job has, so that must be certain.
    const bool in_doubt = run_.tracker.Count(ReasonCode::kOtherJob) > 0 && run_.nodes.locks.IsInDoubt();
    if (in_doubt || !run_.tracker.AllHaveReached(node.hold->before)) return {ReasonCode::kLockstep};
  }
  if (now_.paused) return {ReasonCode::kPaused};
  for (const auto ask : {&Gates::AskRolloutWindow, &Gates::AskDownloadWindow, &Gates::AskOtherJobs,
                         &Gates::AskGroup, &Gates::AskSite}) {
    if (Answer answer = (this->*ask)(node); answer.reason_code != ReasonCode::kQueued) return answer;
  }
  return {};
}

Gates::Answer Gates::AskRolloutWindow(const NodeStatus& node) const {
  return !node.hold && run_.kind.prepares_outside_window ? Answer() : AskWindow(windows_, node);
}

Gates::Answer Gates::AskDownloadWindow(const NodeStatus& node) const {
  Answer answer = run_.IsAtDownload(node) ? AskWindow(download_windows_, node) : Answer();
  if (answer.reason_code == ReasonCode::kOutsideWindow)
    answer.reason = "waiting for the download window to open";
  return answer;
}

Gates::Answer Gates::AskSite(const NodeStatus& node) const {
  const bool waits = !run_.policy.transfer.site_label.empty() && run_.IsAtDownload(node) &&
                     sites_.Blocks(*run_.tracker.Find(node.name));
  return {waits ? ReasonCode::kWaitingSite : ReasonCode::kQueued};
}

std::optional<std::string> Gates::WhySuspended(const NodeStatus& node) const {
  const JobStatus& status = run_.tracker.Status();
  if (status.cancelled) return "";
  if (!run_.policy.problem.empty()) return "the download is suspended until the job's spec is valid";
  // A stop, or the next run, waits for the nodes in progress, and no resume would come for them.
  if (!run_.tracker.IsStopped() && (run_.policy.paused || (status.pause && !draining_)))
    return "the download is suspended, because the job is paused";
  const Answer window = AskDownloadWindow(node);
  if (window.reason_code == ReasonCode::kQueued) return std::nullopt;
  return window.reason.empty() ? std::string(Explain(window.reason_code)) : window.reason;
}

Gates::Answer Gates::AskWindow(const Windows& windows, const NodeStatus& node) const {
  if (const std::optional<bool> open = windows.IsOpenFor(node.name))
    return {*open ? ReasonCode::kQueued : ReasonCode::kOutsideWindow};
  const auto& zone = run_.nodes.cache.Find(node.name)->time_zone;
  if (!zone) return {ReasonCode::kNoTimeZone};
  return {ReasonCode::kNoTimeZone,
          fmt::format("its EdgeNode's spec.timeZone is {}, which is not in the time zone database",
                      api::Quoted(zone->name))};
}

Gates::Answer Gates::AskOtherJobs(const NodeStatus& node) const {
  const NodeLockQueue::Entry* blocker =
      run_.kind.exclusive ? run_.nodes.locks.Blocker(run_.tracker, node.name) : nullptr;
  if (blocker == nullptr) return {};
  return {ReasonCode::kOtherJob, fmt::format("waiting for {} {} to end on this node",
                                             InfoOf(blocker->job.kind).name, blocker->job.name)};
}

// Slots keeps to the limit as far as this job's own nodes go.
Gates::Answer Gates::AskGroup(const NodeStatus& node) const {
  const api::PerGroup& per_group = run_.policy.per_group;
  if (!per_group.across_jobs || (!node.hold && HasHolds(run_.job.kind, run_.tracker.Status().work.task)))
    return {};
  const std::string group = run_.nodes.cache.GroupOf(node.name, per_group.label_key);
  size_t busy = 0;
  const BusyNodes::ByJob::value_type* other = nullptr;
  for (const auto& entry : run_.nodes.busy.InGroup(per_group.label_key, group)) {
    busy += entry.second.size();
    if (entry.first != run_.job) other = &entry;
  }
  if (other == nullptr || busy < per_group.concurrency) return {};
  const auto& [job, nodes] = *other;
  return {ReasonCode::kGroupBusy, fmt::format("waiting for {} {} to end on {}, which is in the same group",
                                              InfoOf(job.kind).name, job.name, *nodes.begin())};
}

bool Gates::IsConfirmed(const NodeStatus& node) const {
  const Confirmation& confirmation = run_.policy.confirmation;
  return confirmation.run == run_.tracker.Status().run &&
         (confirmation.all || confirmation.nodes.contains(node.name));
}

bool Gates::HasUnusedConfirmation() const {
  const StatusTracker& tracker = run_.tracker;
  const Confirmation& confirmation = run_.policy.confirmation;
  if (confirmation.run != tracker.Status().run) return false;
  if (confirmation.all) return tracker.Count(NodePhase::kPending) + tracker.Count(NodePhase::kInProgress) > 0;
  return std::ranges::any_of(confirmation.nodes, [&](const std::string& name) {
    const std::optional<size_t> node = tracker.Find(name);
    return node && !tracker.Node(*node).HasEnded();
  });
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
                            pause ? ": " + pause->reason : "",
                            run_.policy.plan ? "nodeplan/" + run_.policy.plan->plan : run_.job.name)};
  }
  if (const auto opening = download_windows_.NextOpening();
      opening && !windows_.NextOpening() &&
      tracker.Count(ReasonCode::kOutsideWindow) + tracker.Count(NodePhase::kInProgress) > 0)
    return Wait{"waiting for the download window to open", opening};
  if (tracker.Count(ReasonCode::kOutsideWindow) > 0)
    return Wait{std::string(Explain(ReasonCode::kOutsideWindow)), windows_.NextOpening()};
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
  for (const auto& [code, what] :
       {std::pair(ReasonCode::kGroupBusy, "another job in the same group"),
        std::pair(ReasonCode::kWaitingHealthy, "enough healthy nodes in the same group"),
        std::pair(ReasonCode::kNoTimeZone, "a spec.timeZone on the EdgeNode")}) {
    if (tracker.Count(code) > 0) return NodesWaitFor(tracker.Count(code), what);
  }
  return std::nullopt;
}

}  // namespace edgejobs::core
