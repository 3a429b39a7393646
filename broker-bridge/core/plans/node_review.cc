#include "broker-bridge/core/plans/node_review.h"

#include <algorithm>

#include "common/base/text.h"

namespace edgejobs::core {
namespace {

using api::PlanNodeState;
using Match = api::PlanStep::Match;

constexpr size_t kNodeReasonBytesMax = 400;

bool WouldRecord(const protocol::Inventory& inventory, const protocol::PlanRevision& revision) {
  return std::ranges::none_of(inventory.plans, [&](const protocol::PlanRevision& known) {
    return known == revision || known.Replaces(revision);
  });
}

}  // namespace

NodeReview::NodeReview(Context& context, Nodes& nodes, Subject subject)
    : context_(context), nodes_(nodes), subject_(std::move(subject)) {
  reviewed_.reserve(subject_.selected.size());
  for (const std::string& name : subject_.selected) reviewed_.push_back(Examine(name));
}

// What the step's job has on the node's present device, if anything.
const NodeStatus* NodeReview::RecordOf(size_t step, const std::string& name) const {
  const StatusTracker* tracker = subject_.jobs[step].tracker;
  const auto place = tracker == nullptr ? std::nullopt : tracker->Find(name);
  if (!place) return nullptr;
  const NodeStatus& record = tracker->Node(*place);
  const bool is_void =
      record.HasEnded() && (record.reason_code == ReasonCode::kRevoked || nodes_.cache.IsReplaced(record));
  return is_void ? nullptr : &record;
}

NodeReview::Node NodeReview::Examine(const std::string& name) {
  if (nodes_.cache.Find(name) == nullptr) return {Finding::kNotEnrolled};
  Node node{.online = nodes_.presence_tracker.IsOnline(name),
            .has_inventory = nodes_.inventories.Find(name) != nullptr};
  if (nodes_.inventories.IsUnheard(name) || nodes_.inventories.IsInDoubt(name)) awaits_inventories_ = true;
  if (const auto rival = nodes_.plans.RivalOf(subject_.plan, name)) {
    ++rivals_[{rival->is_older, rival->plan}];
    if (rival->is_older) node.finding = Finding::kConflict;
  }
  while (node.finding == Finding::kMatches && node.step < subject_.spec.steps.size()) {
    node.finding = ExamineStep(node.step, name, node.online);
    if (node.finding == Finding::kMatches) ++node.step;
  }
  node.is_changing = node.finding == Finding::kInJob &&
                     InfoOf(subject_.spec.steps[node.step].kind).changes_target &&
                     RecordOf(node.step, name)->phase != NodePhase::kPending;
  // An agent that has rolled itself back reports that a moment before it counts as online.
  const Instant back_by = node.finding == Finding::kFailed && !node.online
                              ? nodes_.presence_tracker.AnnouncedAt(name) + api::kOfflineWaitMin
                              : Instant();
  if (back_by > context_.now.instant) {
    node.is_changing = true;
    LookAgainAt(context_.now.wall + (back_by - context_.now.instant));
  }
  if (node.online && node.has_inventory && subject_.open) TellRevision(name, node.finding);
  return node;
}

Match NodeReview::MatchOf(size_t step, const std::string& name, bool online) {
  const api::PlanStep& wanted = subject_.spec.steps[step];
  const protocol::Inventory* inventory = nodes_.inventories.Find(name);
  const std::string probe_id = wanted.probe ? nodes_.plans.ProbeIdOn(subject_.plan, *wanted.probe, name) : "";
  if (wanted.probe && probe_id.empty()) return Match::kNeedsProbe;
  Match match = Match::kNeedsProbe;
  if (wanted.work.task.config.HasSources()) {
    match = wanted.MatchOf(inventory, probe_id);
  } else {
    // Nodes with equal inventories share one.
    const auto [known, is_new] = matches_.try_emplace({step, inventory});
    match = is_new ? known->second = wanted.MatchOf(inventory) : known->second;
  }
  if (match != Match::kNeedsProbe || !online) return match;
  // A node with very many plans cannot be asked about all of them.
  if (std::ranges::count(nodes_.plans.RequestFor(name).message.probes, probe_id, &protocol::Probe::id) == 0)
    return Match::kNeedsSuccess;
  nodes_.inventories.Ask(name);
  awaits_inventories_ = true;
  return Match::kNeedsProbe;
}

NodeReview::Finding NodeReview::ExamineStep(size_t step, const std::string& name, bool online) {
  const StepJob& job = subject_.jobs[step];
  const NodeStatus* record = RecordOf(step, name);
  if (record != nullptr) {
    const bool goes_on = record->phase == NodePhase::kInProgress ||
                         (!record->HasEnded() && !job.tracker->IsStopped() && !job.is_retried);
    if (goes_on || job.tracker->PhaseRevision(*job.tracker->Find(name)) > job.tracker->Stored())
      return Finding::kInJob;
  }
  const api::PlanStep& wanted = subject_.spec.steps[step];
  const bool failed = record != nullptr && record->CountsAsFailed();
  const Match match = MatchOf(step, name, online);
  if (match == Match::kNeedsSuccess && record != nullptr && record->CountsAsSucceeded())
    return Finding::kMatches;
  if (match == Match::kMatches) {
    // What a failed change has left behind can look like a success.
    const protocol::TargetState* target =
        failed && InfoOf(wanted.kind).changes_target
            ? nodes_.inventories.Find(name)->FindTarget(wanted.work.task.target)
            : nullptr;
    if (target == nullptr || target->healthy) return Finding::kMatches;
  }
  if (failed && !job.is_retried) return Finding::kFailed;
  if (match == Match::kNeedsProbe || nodes_.inventories.IsInDoubt(name)) return Finding::kUnsure;
  if (!online) return Finding::kDiffers;
  return JudgeDifference(step, name, record, /*is_certain=*/match != Match::kNeedsSuccess);
}

NodeReview::Finding NodeReview::JudgeDifference(size_t step, const std::string& name,
                                                const NodeStatus* record, bool is_certain) {
  const api::PlanStep& wanted = subject_.spec.steps[step];
  const std::optional<api::Window>& window = subject_.spec.policy.window;
  // It would wait in the job for ever, and every late node behind it.
  if (window && window->FollowsNodes() && !nodes_.cache.Find(name)->HasTimeZone())
    return Finding::kNoTimeZone;
  const StatusTracker* tracker = subject_.jobs[step].tracker;
  if (tracker != nullptr &&
      nodes_.locks.Superseder(wanted.kind, wanted.work.task.target, tracker->Status().order, name) != nullptr)
    return Finding::kSuperseded;

  // A success that went with its job is no sign of drift.
  if ((record == nullptr && !is_certain) || (record != nullptr && record->CountsAsFailed()))
    return Finding::kDiffers;
  const bool had_matched =
      (record != nullptr && (record->CountsAsSucceeded() || record->repairs.count > 0)) ||
      (subject_.open && nodes_.inventories.HasMatched(name, subject_.open->id));
  return had_matched && nodes_.inventories.Find(name) != nullptr ? JudgeDrift(step, name, record)
                                                                 : Finding::kDiffers;
}

NodeReview::Finding NodeReview::JudgeDrift(size_t step, const std::string& name, const NodeStatus* record) {
  if (!subject_.spec.repairs_drift) return Finding::kDriftReported;
  // Its last repair has been counted, and has not reached it.
  if (record != nullptr && !record->CountsAsSucceeded()) return Finding::kDiffers;
  const api::Repairs repairs = record == nullptr ? api::Repairs() : record->repairs;
  if (repairs.count >= api::kRepairsMax) return Finding::kDriftTooOften;
  if (IsRecent(repairs, context_.now.wall)) {
    LookAgainAt(repairs.latest + api::kRepairGap);
    return Finding::kDriftTooSoon;
  }
  // A stored inventory may be older than the job's success, and repairs are few.
  if (nodes_.inventories.IsProven(name)) return Finding::kRepairable;
  if (subject_.jobs[step].awaits_nodes) nodes_.inventories.Ask(name);
  return Finding::kUnsure;
}

// A task tells its node of the revision. The others must hear of it too, to refuse an earlier one after a
// restore.
void NodeReview::TellRevision(const std::string& name, Finding finding) {
  const protocol::PlanRevision& revision = *subject_.open;
  InventoryTracker& inventories = nodes_.inventories;
  const bool gets_task =
      finding == Finding::kInJob || finding == Finding::kDiffers || finding == Finding::kRepairable;
  if (!gets_task && WouldRecord(*inventories.Find(name), revision) &&
      std::ranges::count(nodes_.plans.RequestFor(name).message.plans, revision) > 0)
    inventories.Ask(name);

  if (finding != Finding::kMatches || inventories.IsInDoubt(name)) return;
  for (size_t step = 0; step < subject_.jobs.size(); ++step) {
    const NodeStatus* record = RecordOf(step, name);
    if (record != nullptr && record->CountsAsSucceeded()) continue;
    return inventories.NoteMatch(name, revision.id, std::bind_front(&PlanClaims::IsCurrent, &nodes_.plans));
  }
}

bool NodeReview::NeedsJob(const Node& node) {
  return node.online && (node.finding == Finding::kDiffers || node.finding == Finding::kRepairable);
}

std::vector<NodeStatus> NodeReview::NodesFor(size_t step) const {
  std::vector<NodeStatus> planned;
  for (size_t place = 0; place < reviewed_.size() && planned.size() < api::kNodesPerJobMax; ++place) {
    const Node& node = reviewed_[place];
    if (node.step != step || !NeedsJob(node)) continue;
    NodeStatus status{subject_.selected[place], NodePhase::kPending, ReasonCode::kQueued};
    if (const NodeStatus* record = RecordOf(step, status.name)) status.repairs = record->repairs;
    if (node.finding == Finding::kRepairable)
      status.repairs = {status.repairs.count + 1, std::chrono::ceil<std::chrono::seconds>(context_.now.wall)};
    planned.push_back(std::move(status));
  }
  return planned;
}

NodeReview::Spread NodeReview::SpreadOf(size_t step) const {
  size_t have = 0;
  size_t lack = 0;
  for (const Node& node : reviewed_) {
    if (node.finding == Finding::kConflict) continue;
    if (node.step <= step && node.online) return Spread::kIncomplete;
    ++(node.step > step ? have : lack);
  }
  if (have == 0) return Spread::kIncomplete;
  return have > lack ? Spread::kMostNodes : Spread::kOnlineNodes;
}

NodeReview::StageNodes NodeReview::CountStage(size_t step, const Selector& selector) const {
  const api::PlanStep& wanted = subject_.spec.steps[step];
  StageNodes stage;
  for (size_t place = 0; place < reviewed_.size(); ++place) {
    const Node& node = reviewed_[place];
    const std::string& name = subject_.selected[place];
    if (node.finding == Finding::kConflict || !selector.Matches(nodes_.cache.LabelsOf(name))) continue;
    ++stage.all;
    if (node.step == step && NeedsJob(node)) ++stage.can_begin;
    if (node.step == step && node.online && node.finding == Finding::kUnsure) ++stage.unsure;
    if (node.step <= step) continue;
    const protocol::Inventory* inventory =
        InfoOf(wanted.kind).changes_target ? nodes_.inventories.Find(name) : nullptr;
    const protocol::TargetState* target =
        inventory == nullptr ? nullptr : inventory->FindTarget(wanted.work.task.target);
    ++(target == nullptr || target->healthy ? stage.done : stage.unhealthy);
  }
  return stage;
}

std::string NodeReview::FindStageWithoutNodes(size_t step, size_t first) const {
  const std::vector<Stage>& stages = subject_.spec.steps[step].stages;
  for (size_t number = std::max<size_t>(first, 1); number <= stages.size(); ++number) {
    if (stages[number - 1].selector.requirements.empty()) continue;
    const StageNodes stage = CountStage(step, stages[number - 1].selector);
    if (stage.can_begin > 0) continue;
    if (stage.all == 0) return fmt::format("stage {} selects none of the plan's nodes", number);
    if (stage.unhealthy > 0)
      return fmt::format("the nodes of stage {} have nothing to change, and are not all healthy", number);
    if (stage.done < stage.all)
      return fmt::format("the nodes of stage {} are offline or cannot begin", number);
  }
  return "";
}

std::optional<bool> NodeReview::MaySkipStage(size_t step, size_t number) const {
  const std::vector<Stage>& stages = subject_.spec.steps[step].stages;
  // The job is about to get the plan's edit.
  if (number > stages.size()) return std::nullopt;
  const StageNodes stage = CountStage(step, stages[number - 1].selector);
  if (stage.unsure > 0) return std::nullopt;
  return stage.all > 0 && stage.done == stage.all;
}

PlanNodeState NodeReview::StateOf(const Node& node, bool is_held_up) {
  if (!node.online && !node.is_changing) return PlanNodeState::kOffline;
  switch (node.finding) {
    case Finding::kMatches: return PlanNodeState::kMatching;
    case Finding::kInJob: return PlanNodeState::kUpdating;
    case Finding::kUnsure:
    case Finding::kDiffers:
    case Finding::kRepairable: return is_held_up ? PlanNodeState::kWaiting : PlanNodeState::kUpdating;
    case Finding::kNotEnrolled:
    case Finding::kNoTimeZone:
    case Finding::kSuperseded: return PlanNodeState::kWaiting;
    case Finding::kFailed: return PlanNodeState::kFailed;
    case Finding::kDriftReported:
    case Finding::kDriftTooSoon:
    case Finding::kDriftTooOften: return PlanNodeState::kDrifted;
    case Finding::kConflict: return PlanNodeState::kConflict;
  }
  return PlanNodeState::kWaiting;
}

std::string NodeReview::Explain(const std::string& name, const Node& node, std::string_view hold_up) const {
  if (node.finding == Finding::kNotEnrolled) return "it is not enrolled";
  if (node.finding == Finding::kConflict)
    return fmt::format("the older plan {} has its target", nodes_.plans.RivalOf(subject_.plan, name)->plan);
  const std::string has = subject_.spec.steps[node.step].DescribeDifference(nodes_.inventories.Find(name));
  const NodeStatus* record = RecordOf(node.step, name);
  const auto of_record = [&] {
    return record->reason.empty() ? api::Explain(record->reason_code) : std::string_view(record->reason);
  };
  const auto because = [&](std::string_view why) {
    return why.empty() ? has : fmt::format("{}; {}", has, why);
  };
  switch (node.finding) {
    case Finding::kInJob: return because(record->HasEnded() ? "" : of_record());
    case Finding::kFailed: return because(of_record());
    case Finding::kNoTimeZone: return because(api::Explain(ReasonCode::kNoTimeZone));
    case Finding::kSuperseded: return because("waiting for a job that supersedes the plan's");
    case Finding::kDriftReported: return because("it has drifted, and onDrift is Report");
    case Finding::kDriftTooSoon:
      return because("it has drifted again, and is put right at " +
                     FormatTime(record->repairs.latest + api::kRepairGap));
    case Finding::kDriftTooOften:
      return because(fmt::format("it has drifted again after {} repairs, and waits for the next revision",
                                 api::kRepairsMax));
    default: return because(node.online ? hold_up : "");
  }
}

void NodeReview::Show(std::string_view hold_up, api::PlanStatus& status) const {
  status.counts = {};
  status.without_inventory.clear();
  std::map<PlanNodeState, std::vector<size_t>> first;
  for (size_t place = 0; place < reviewed_.size(); ++place) {
    const Node& node = reviewed_[place];
    const PlanNodeState state = StateOf(node, !hold_up.empty());
    ++status.counts[state];
    if (node.finding != Finding::kMatches && first[state].size() < api::kPlanNodesListedMax)
      first[state].push_back(place);
    const bool is_unseen = node.online && !node.has_inventory && node.finding != Finding::kUnsure;
    if (is_unseen && ++status.counts.without_inventory <= api::kPlanNodesListedMax)
      status.without_inventory.push_back(subject_.selected[place]);
  }

  using enum PlanNodeState;
  status.differing.clear();
  for (const PlanNodeState state : {kFailed, kDrifted, kConflict, kWaiting, kUpdating, kOffline}) {
    for (const size_t place : first[state]) {
      if (status.differing.size() == api::kPlanNodesListedMax) break;
      const std::string& name = subject_.selected[place];
      status.differing.push_back({Shorten(name, kNodeReasonBytesMax), state,
                                  Shorten(Explain(name, reviewed_[place], hold_up), kNodeReasonBytesMax)});
    }
  }

  std::vector<std::string> conflicts;
  for (const auto& [rival, count] : rivals_) {
    const auto& [is_older, plan] = rival;
    conflicts.push_back(fmt::format("the {} plan {} claims the same target on {}, and {} wins",
                                    is_older ? "older" : "newer", plan, Counted(count, "node"),
                                    is_older ? "that plan" : "this plan"));
  }
  status.conflict = Shorten(Join(conflicts, "; "), protocol::kReasonBytesMax);
}

}  // namespace edgejobs::core
