#include "broker-bridge/core/run/stages.h"

#include <algorithm>
#include <tuple>

#include "broker-bridge/core/run/failure_policy.h"

namespace edgejobs::core {
namespace {

// Filling looks at every node, so while a fleet reconnects a large run does it less often.
constexpr int64_t kNodesPerFillMillisecond = 20;

}  // namespace

const Stage* Stages::Current() const {
  const std::vector<Stage>& stages = scope_.policy.stages;
  const size_t index = std::max<size_t>(Number(), 1) - 1;
  return index < stages.size() ? &stages[index] : nullptr;
}

void Stages::OnEdit() {
  filled_.reset();
  exhausted_ = false;
  health_.reset();
}

bool Stages::Fill() {
  StatusTracker& tracker = scope_.tracker;
  const Instant now = scope_.context.now.instant;
  const Stage* stage = Current();
  if (stage != nullptr && Number() == 0) tracker.Set(&JobStatus::stage, {1});
  if (stage == nullptr || tracker.Status().stage.soak_start || tracker.IsStopped()) {
    must_fill_ = false;
    return false;
  }
  if (filled_ == Number() && !(must_fill_ && now >= fill_at_)) return false;
  filled_ = Number();
  must_fill_ = false;
  fill_at_ = now + Duration(static_cast<int64_t>(tracker.Size()) / kNodesPerFillMillisecond);

  size_t matching = 0;
  size_t taken = 0;
  std::vector<std::tuple<bool, bool, size_t>> candidates;  // Online nodes first, then those picked before.
  for (size_t node = 0; node < tracker.Size(); ++node) {
    const NodeStatus& status = tracker.Node(node);
    const bool matches = scope_.devices.cache.Find(status.name) != nullptr &&
                         stage->selector.Matches(scope_.devices.cache.LabelsOf(status.name));
    if (matches && status.phase != NodePhase::kSkipped) ++matching;
    if (status.IsCommitted()) {
      if (status.stage == Number()) ++taken;
    } else if (matches) {
      candidates.emplace_back(!scope_.devices.presence_tracker.IsOnline(status.name),
                              status.stage != Number(), node);
    } else {
      tracker.SetStage(node, 0);
    }
  }
  std::ranges::sort(candidates);
  const size_t wanted = stage->percent ? (matching * stage->nodes + 99) / 100 : stage->nodes;
  for (const auto& candidate : candidates)
    tracker.SetStage(std::get<2>(candidate), taken++ < wanted ? Number() : 0);
  return true;
}

bool Stages::IsDrained() const {
  const StatusTracker& tracker = scope_.tracker;
  return tracker.Count(NodePhase::kInProgress) == 0 &&
         tracker.Count(NodePhase::kPending) == tracker.Count(ReasonCode::kLaterStage);
}

// Why the stage does not pass, or nothing.
std::string Stages::Shortfall() const {
  size_t members = 0;
  size_t failed = 0;
  for (const NodeStatus& node : scope_.tracker.Status().nodes) {
    if (node.stage != Number()) continue;
    ++members;
    if (node.CountsAsFailed()) ++failed;
  }
  if (members == 0) return fmt::format("stage {} matches none of the remaining nodes", Number());
  if (scope_.policy.tolerance.ExceededBy(failed, members)) {
    return fmt::format("in stage {}, {}", Number(),
                       DescribeFailures(failed, members, scope_.policy.tolerance));
  }
  return failed == members ? fmt::format("no node of stage {} succeeded", Number()) : "";
}

bool Stages::Advance(bool connected) {
  StatusTracker& tracker = scope_.tracker;
  const std::optional<Pause>& pause = tracker.Status().pause;
  if (must_fill_) return false;
  if (AreOver() || tracker.IsStopped() || (pause && pause->ends_stage) || !IsDrained()) {
    health_.reset();
    return false;
  }

  // While it soaks, a late result can only mend a stage.
  std::string shortfall = tracker.Status().stage.soak_start ? "" : Shortfall();
  if (shortfall.empty()) {
    if (!SoakAndCheck(connected)) return false;
    shortfall = Shortfall();
  }
  const bool nodes_remain = tracker.Count(NodePhase::kPending) > 0;
  if (nodes_remain && !shortfall.empty()) {
    Halt(scope_, shortfall, /*ends_stage=*/true);
  } else if (nodes_remain && Current()->pause) {
    PauseRun(scope_, fmt::format("stage {} has passed", Number()), /*ends_stage=*/true);
  } else if (!shortfall.empty() || Current()->pause) {
    // The verdict decides this run. The nodes of a later one must still get past this stage.
    exhausted_ = true;
  } else {
    tracker.Set(&JobStatus::stage, {Number() + 1});
  }
  return true;
}

// True once both are over.
bool Stages::SoakAndCheck(bool connected) {
  StatusTracker& tracker = scope_.tracker;
  const WallTime now = scope_.context.now.wall;
  // A status holds whole seconds, and rounding must not shorten the soak.
  const WallTime start = std::chrono::ceil<std::chrono::seconds>(now);
  // A start in the future comes from a clock that was wrong, and could keep the job waiting for years.
  if (const auto& stored = tracker.Status().stage.soak_start; !stored || *stored > start) {
    tracker.Set(&JobStatus::stage, {Number(), start});
  }
  if (SoakEnd()) {
    health_.reset();
    return false;
  }
  if (!InfoOf(scope_.kind).checks_health || tracker.Status().stage.checked) return true;
  if (!connected) return false;
  if (!health_) health_.emplace(scope_);
  if (!health_->Advance()) return false;
  health_.reset();
  tracker.Set(&JobStatus::stage, {Number(), tracker.Status().stage.soak_start, /*checked=*/true});
  return true;
}

// Set only while the soak lasts.
std::optional<WallTime> Stages::SoakEnd() const {
  const std::optional<WallTime>& start = scope_.tracker.Status().stage.soak_start;
  if (AreOver() || !start || Current()->soak == 0s) return std::nullopt;
  const WallTime end = *start + Current()->soak;
  return scope_.context.now.wall < end ? std::optional(end) : std::nullopt;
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
  if (const auto end = SoakEnd()) return scope_.context.WakeFor(*end);
  if (health_) return health_->NextWake();
  return must_fill_ ? fill_at_ : kNever;
}

}  // namespace edgejobs::core
