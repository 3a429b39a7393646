#include "broker-bridge/core/run/stages.h"

#include <algorithm>
#include <tuple>

namespace edgejobs::core {
namespace {

constexpr Backoff kAskBackoff{2s, 20s};

// Filling looks at every node, so while a fleet reconnects a large run does it less often.
constexpr int64_t kNodesPerFillMillisecond = 20;

}  // namespace

HealthRound::HealthRound(const RunView& run)
    : run_(run), nonce_(run.context.random.Id()), began_(run.context.now) {
  const StatusTracker& tracker = run.tracker;
  for (size_t node = 0; node < tracker.Size(); ++node) {
    const NodeStatus& status = tracker.Node(node);
    if (status.stage == tracker.Status().stage.number && status.CountsAsSucceeded()) {
      not_passed_.emplace(node, "it did not answer");
    }
  }
}

bool HealthRound::OnReport(size_t node, const protocol::HealthReport& report) {
  const auto entry = not_passed_.find(node);
  if (!report.nonce.starts_with(nonce_) || entry == not_passed_.end()) return false;
  entry->second = report.reason;
  if (report.healthy) not_passed_.erase(entry);
  return true;
}

std::optional<HealthRound::Failures> HealthRound::Advance() {
  const Context& context = run_.context;
  Failures unhealthy;
  if (asks_ == 0) began_ = context.now;
  if (asks_ > 0 && context.heard_until >= began_.instant + run_.policy.Timeout()) unhealthy.swap(not_passed_);
  if (context.heard_until >= ask_at_ || asks_ == 0) Ask();
  return not_passed_.empty() ? std::optional(std::move(unhealthy)) : std::nullopt;
}

void HealthRound::Ask() {
  Context& context = run_.context;
  // Each request has its own nonce, since a node answers a repeated one without checking again.
  const protocol::HealthCheck check{fmt::format("{}-{}", nonce_, asks_),
                                    run_.tracker.Status().work.task.target};
  for (auto entry = not_passed_.lower_bound(next_); entry != not_passed_.end(); ++entry) {
    next_ = entry->first;
    if (!context.outbox.HasSpace()) return;
    context.SendTo(run_.tracker.Node(next_).name, check);
  }
  next_ = 0;
  ask_at_ = context.now.instant + kAskBackoff.Wait(asks_++, context.random);
}

Instant HealthRound::NextWake() const {
  return std::min(run_.context.outbox.HasSpace() ? ask_at_ : kNever,
                  asks_ > 0 ? began_.instant + run_.policy.Timeout() : kNever);
}

const Stage* Stages::Current() const {
  const std::vector<Stage>& stages = run_.policy.stages;
  const size_t index = std::max<size_t>(Number(), 1) - 1;
  return index < stages.size() ? &stages[index] : nullptr;
}

void Stages::OnEdit() {
  filled_.reset();
  exhausted_ = false;
  health_.reset();
}

bool Stages::HasUnfinishedNodes() const {
  return std::ranges::any_of(run_.tracker.Status().nodes, [this](const NodeStatus& node) {
    return node.stage == Number() && !node.HasEnded();
  });
}

std::optional<std::vector<Stages::Assignment>> Stages::Fill() {
  const StatusTracker& tracker = run_.tracker;
  const Instant now = run_.context.now.instant;
  const Stage* stage = Current();
  if (stage == nullptr || tracker.Status().stage.soak_start || tracker.IsStopped()) {
    must_fill_ = false;
    return std::nullopt;
  }
  if (filled_ == Number() && !(must_fill_ && now >= fill_at_)) return std::nullopt;
  filled_ = Number();
  must_fill_ = false;
  fill_at_ = now + Duration(static_cast<int64_t>(tracker.Size()) / kNodesPerFillMillisecond);

  std::vector<Assignment> changes;
  const auto assign = [&](size_t node, size_t number) {
    if (tracker.Node(node).stage != number) changes.push_back({node, number});
  };
  size_t matching = 0;
  size_t taken = 0;
  std::vector<std::tuple<bool, bool, size_t>> candidates;  // Online nodes first, then those picked before.
  for (size_t node = 0; node < tracker.Size(); ++node) {
    const NodeStatus& status = tracker.Node(node);
    const bool matches = run_.nodes.cache.Find(status.name) != nullptr &&
                         stage->selector.Matches(run_.nodes.cache.LabelsOf(status.name));
    if (matches && status.phase != NodePhase::kSkipped) ++matching;
    if (status.IsCommitted()) {
      if (status.stage == Number()) ++taken;
    } else if (matches) {
      candidates.emplace_back(!run_.nodes.presence_tracker.IsOnline(status.name), status.stage != Number(),
                              node);
    } else {
      assign(node, 0);
    }
  }
  std::ranges::sort(candidates);
  const size_t wanted = stage->percent ? (matching * stage->nodes + 99) / 100 : stage->nodes;
  for (const auto& candidate : candidates) assign(std::get<2>(candidate), taken++ < wanted ? Number() : 0);
  return changes;
}

bool Stages::IsDrained() const {
  const StatusTracker& tracker = run_.tracker;
  return tracker.Count(NodePhase::kInProgress) == 0 &&
         tracker.Count(NodePhase::kPending) == tracker.Count(ReasonCode::kLaterStage);
}

bool Stages::HasNoNodes() const {
  return run_.policy.plan && !run_.tracker.Status().pause && !run_.tracker.HasNodesInStage(Number());
}

bool Stages::IsEmpty() const {
  const StatusTracker& tracker = run_.tracker;
  return !AreOver() && !tracker.IsStopped() && filled_ == Number() && !must_fill_ && IsDrained() &&
         tracker.Count(NodePhase::kPending) > 0 && HasNoNodes();
}

Stages::Step Stages::Skip() const {
  // No later stage is left to be the canary, so the operator still has the last word.
  if (Number() == run_.policy.stages.size() && Current()->pause)
    return {.halt = Pause{fmt::format("stage {} has nothing to change", Number()), run_.policy.resume,
                          /*ends_stage=*/true}};
  return {.progress = StageProgress{Number() + 1}};
}

// Whether the stage has nothing left to do or to guard. A paused run's nodes can all be superseded.
bool Stages::IsIdle() const {
  const StatusTracker& tracker = run_.tracker;
  return !AreOver() && !tracker.IsStopped() && IsDrained() && tracker.Count(NodePhase::kPending) == 0 &&
         (run_.policy.plan ? HasNoNodes() : tracker.Status().pause.has_value());
}

// Why the stage does not pass.
std::optional<std::string> Stages::FindFailure() const {
  size_t members = 0;
  size_t failed = 0;
  for (const NodeStatus& node : run_.tracker.Status().nodes) {
    if (node.stage != Number()) continue;
    ++members;
    if (node.CountsAsFailed()) ++failed;
  }
  if (members == 0) return fmt::format("stage {} matches none of the remaining nodes", Number());
  if (run_.policy.tolerance.ExceededBy(failed, members)) {
    return fmt::format("in stage {}, {}", Number(), DescribeFailures(failed, members, run_.policy.tolerance));
  }
  if (failed == members) return fmt::format("no node of stage {} succeeded", Number());
  return std::nullopt;
}

std::optional<Stages::Step> Stages::Advance(bool blocked) {
  const JobStatus& status = run_.tracker.Status();
  if (must_fill_) return std::nullopt;
  if (IsIdle()) {
    exhausted_ = true;
    return Step{};
  }
  if (AreOver() || IsEmpty() || run_.tracker.IsStopped() || (status.pause && status.pause->ends_stage) ||
      !IsDrained()) {
    health_.reset();
    return std::nullopt;
  }

  // A stage that has failed does not soak. Once it soaks, a late result can only improve it.
  const std::optional<WallTime>& soak_start = status.stage.soak_start;
  if (!soak_start && FindFailure()) return Judge();
  // A status holds whole seconds, and rounding must not shorten the soak.
  const WallTime now = std::chrono::ceil<std::chrono::seconds>(run_.context.now.wall);
  // A start in the future comes from a clock that was wrong, and could keep the job waiting for years.
  if (!soak_start || *soak_start > now) return Step{.progress = StageProgress{Number(), now}};
  if (SoakEnd()) {
    health_.reset();
    return std::nullopt;
  }
  if (run_.kind.checks_health && !status.stage.checked) return blocked ? std::nullopt : CheckHealth();
  return Judge();
}

std::optional<Stages::Step> Stages::CheckHealth() {
  if (!health_) health_.emplace(run_);
  std::optional<HealthRound::Failures> unhealthy = health_->Advance();
  if (!unhealthy) return std::nullopt;
  health_.reset();
  return Step{.progress = StageProgress{Number(), run_.tracker.Status().stage.soak_start, /*checked=*/true},
              .unhealthy = *std::move(unhealthy)};
}

Stages::Step Stages::Judge() {
  const std::optional<std::string> failure = FindFailure();
  if (!failure && !Current()->pause) return {.progress = StageProgress{Number() + 1}};
  if (failure ? !run_.HasNodesToProtect() : run_.tracker.Count(NodePhase::kPending) == 0) {
    // There is nothing to halt, so the run ends. The nodes of a later run must still get past this stage.
    exhausted_ = true;
    return {};
  }
  if (failure) return {.halt = HaltFor(run_.policy, *failure, /*ends_stage=*/true)};
  return {.halt =
              Pause{fmt::format("stage {} has passed", Number()), run_.policy.resume, /*ends_stage=*/true}};
}

// Set only while the soak lasts.
std::optional<WallTime> Stages::SoakEnd() const {
  const std::optional<WallTime>& start = run_.tracker.Status().stage.soak_start;
  if (AreOver() || !start || Current()->soak == 0s) return std::nullopt;
  const WallTime end = *start + Current()->soak;
  return run_.context.now.wall < end ? std::optional(end) : std::nullopt;
}

bool Stages::OnHealthReport(size_t node, const protocol::HealthReport& report) {
  return health_ && health_->OnReport(node, report);
}

std::optional<Wait> Stages::Waiting() const {
  if (const auto end = SoakEnd()) return Wait{fmt::format("waiting for stage {} to soak", Number()), end};
  if (!health_) return std::nullopt;
  return Wait{fmt::format("waiting for the health checks of stage {}", Number()), health_->Deadline()};
}

Instant Stages::NextWake() const {
  if (const auto end = SoakEnd()) return run_.context.WakeFor(*end);
  if (health_) return health_->NextWake();
  return must_fill_ ? fill_at_ : kNever;
}

}  // namespace edgejobs::core
