#include "broker-bridge/core/plans/plan.h"

#include <algorithm>

#include "common/base/invariant.h"
#include "common/base/text.h"

namespace edgejobs::core {
namespace {

// A review looks at every node, so a large plan has fewer.
constexpr Duration kReviewGapMin = 1s;
constexpr size_t kNodesPerReviewMillisecond = 20;
constexpr Duration kWatchShowsWriteWithin = 5s;
// For retained presence to arrive, before the nodes that have none are pinged.
constexpr Duration kPresenceWait = 500ms;
// By then every node that is online has sent its presence.
constexpr Duration kAllHeardAfter = protocol::kPresenceMissesMax * protocol::kPresenceInterval;
// How long nodes that do not say what they have can hold a plan up, and a millisecond more for each node.
constexpr Duration kInventoryWaitMin = 15s;

bool HasStages(const api::Revision& revision) { return !revision.rolled_out && !revision.skips_stages; }

// As when a plan that was rolled out on a few nodes is widened to a fleet on which it does not work.
bool FailsWidely(const StatusTracker& tracker) {
  constexpr size_t kLateFailuresMax = 10;
  return tracker.CountFailed() > std::max(kLateFailuresMax, tracker.Count(NodePhase::kSuccessful));
}

}  // namespace

Plan::Plan(Surroundings& surroundings, std::string name)
    : surroundings_(surroundings),
      context_(surroundings.context),
      nodes_(surroundings.nodes),
      name_(std::move(name)),
      jobs_(context_, name_),
      has_heard_nodes_(context_.broker_up &&
                       context_.now.instant > surroundings.interrupted_at + kAllHeardAfter) {}

// ---- Events.

void Plan::OnSeen(api::PlanSnapshot snapshot) {
  if (snapshot.deleting) return OnDeleted(snapshot.ref.uid);
  if (snapshot_ && snapshot_->ref != snapshot.ref) OnDeleted(snapshot_->ref.uid);
  if (!snapshot_ || snapshot_->resource_version != snapshot.resource_version) quiet_until_ = {};
  if (!snapshot_ || snapshot_->generation != snapshot.generation) selected_as_of_.reset();
  // Each status that the plan has written comes back, and calls for no review of its own.
  const bool is_news = !snapshot_ || snapshot_->generation != snapshot.generation || !snapshot_->status ||
                       !snapshot.status || !HaveSameRecord(*snapshot_->status, *snapshot.status);
  ReviewBy(is_news ? context_.now.instant : unhurried_review_at_);
  snapshot_ = std::move(snapshot);

  const std::optional<protocol::PlanRevision> revision = StoredRevision();
  if (revision && std::exchange(latest_revision_, revision) != revision)
    revision_seen_at_ = context_.now.instant;
  int64_t& highest_epoch = surroundings_.highest_epoch;
  const bool has_epoch = snapshot_->status && api::HasNameOf(snapshot_->ref, snapshot_->status->identity);
  // Creation times alone are whole seconds.
  if (!has_epoch && new_epoch_ == 0)
    new_epoch_ = std::max(highest_epoch + 1, api::EpochAt(snapshot_->created));
  epoch_ = has_epoch ? snapshot_->status->epoch : new_epoch_;
  highest_epoch = std::max(highest_epoch, epoch_);
  ReadSources();
  Claim();
}

// A plan keeps its nodes through a mistake in its spec, whichever bridge leads.
void Plan::Claim() {
  if (Result<api::PlanSpec>& claim = snapshot_->spec ? snapshot_->spec : snapshot_->kept_claim) {
    claim->sources = sources_;
    const std::optional<protocol::PlanRevision> revision = StoredRevision();
    nodes_.plans.Set(name_, epoch_, *claim, revision ? revision->id : "");
  }
  OpenGate();
}

// A change closes the gate before any job can send the new values, since they must go through the stages.
void Plan::ReadSources() {
  const Result<api::PlanSpec>& spec = snapshot_->spec ? snapshot_->spec : snapshot_->kept_claim;
  Deliverables& deliverables = context_.deliverables;
  const uint64_t changes = deliverables.Changes();
  if (!spec || sources_as_of_ == std::tie(spec->content, changes)) return;
  sources_as_of_ = {spec->content, changes};
  const protocol::ConfigChange& change = spec->steps.back().work.task.config;
  deliverables.Need(snapshot_->ref.uid, change);
  const Result<> read = deliverables.CheckRead(change);
  Result<std::string> sources = read ? Result<std::string>() : Forward(read);
  if (read && change.HasSources()) sources = deliverables.Stamp(change);
  const auto text = [](const Result<std::string>& stamp) { return stamp ? *stamp : stamp.error().message; };
  if (text(std::exchange(sources_, sources)) == text(sources)) return;
  ReviewBy(context_.now.instant);
  Claim();
}

void Plan::OnDeleted(const std::string& uid) {
  if (!snapshot_ || snapshot_->ref.uid != uid) return;
  context_.deliverables.Need(uid, {});
  sources_as_of_ = {};
  snapshot_.reset();
  new_epoch_ = 0;
  lost_ = {};
  selected_ = {};
  nodes_.plans.Remove(name_);
  ReviewBy(context_.now.instant);
}

void Plan::OnJob(const JobSnapshot& snapshot) {
  jobs_.OnJob(snapshot);
  const bool runs = snapshot.status && snapshot.status->phase == JobPhase::kInProgress &&
                    snapshot.status->observed_generation == snapshot.generation;
  ReviewBy(runs ? unhurried_review_at_ : context_.now.instant);
}

void Plan::OnJobDeleted(const protocol::JobRef& job) {
  jobs_.OnJobDeleted(job);
  ReviewBy(context_.now.instant);
}

void Plan::OnWritten(const Result<>& written) {
  Invariant(request_.has_value(), "each request of a plan has one answer");
  Request request = *std::exchange(request_, std::nullopt);
  const Instant now = context_.now.instant;
  const bool has_failed = !written && !IsOvertaken(written.error());
  if (!request.over_version) failure_ = has_failed ? "cannot write its job: " + written.error().message : "";
  if (has_failed) {
    quiet_until_ = now + kApiBackoff.Wait(failures_++, context_.random);
  } else {
    failures_ = 0;
    if (snapshot_ && snapshot_->resource_version == request.over_version)
      quiet_until_ = now + kWatchShowsWriteWithin;
  }
  ReviewBy(written && request.over_version ? unhurried_review_at_ : now);
  if (!written) return;
  for (RecordEvent& event : request.events) context_.Record(std::move(event));
}

void Plan::Interrupt() {
  has_heard_nodes_ = false;
  pinged_at_.reset();
  ReviewBy(context_.now.instant);
  OpenGate();
}

// ---- When to review.

const api::PlanStatus* Plan::Settled() const {
  return snapshot_ ? SettledStatus(*snapshot_, lost_) : nullptr;
}

std::optional<protocol::PlanRevision> Plan::StoredRevision() const {
  if (!snapshot_ || !snapshot_->HasOwnStatus()) return std::nullopt;
  const api::PlanStatus& status = *snapshot_->status;
  if (status.revisions.empty()) return std::nullopt;
  return RevisionRef(name_, status, status.revisions.back());
}

Job* Plan::JobOf(const PlanJobs::Seen* seen) const {
  return seen == nullptr ? nullptr : surroundings_.find_job(seen->ref);
}

void Plan::OpenGate() {
  if (nodes_.plans.Has(name_))
    nodes_.plans.Open(name_, has_heard_nodes_ && Settled() != nullptr ? StoredRevision() : std::nullopt);
}

Plan::Signs Plan::ReadSigns() const {
  Signs signs{.is_settled = Settled() != nullptr,
              .other_changes = nodes_.changes + nodes_.inventories.Changes() + nodes_.plans.Changes() +
                               nodes_.locks.Changes()};
  if (!signs.is_settled) return signs;
  for (const api::PlanStep& step : snapshot_->spec->steps) {
    const Job* job = JobOf(jobs_.Find(*latest_revision_, step.kind));
    const Run* run = job == nullptr ? nullptr : job->CurrentRun();
    signs.of_jobs.push_back(
        {.awaits_nodes = job != nullptr && job->AwaitsPlannedNodes(),
         .has_ended = run != nullptr && run->Tracker().IsFinished() && run->Tracker().IsStored(),
         .has_empty_stage = run != nullptr && run->EmptyStage()});
    if (run != nullptr) signs.other_changes += run->Tracker().Stored();
  }
  return signs;
}

void Plan::Advance() {
  if (snapshot_) ReadSources();
  OpenGate();
  if (context_.now.instant < NextWake()) return;
  review_at_ = kNever;
  jobs_.BeginRound();
  Review();
  ReviewBy(jobs_.DueAt());
  signs_ = ReadSigns();
  unhurried_review_at_ = context_.now.instant + ReviewGap();
}

Duration Plan::ReviewGap() const {
  // Each node is held against every plan.
  return kReviewGapMin + Duration(selected_.size() * nodes_.plans.Count() / kNodesPerReviewMillisecond);
}

Duration Plan::InventoryWait() const { return kInventoryWaitMin + Duration(selected_.size()); }

Instant Plan::NextWake() const {
  if (request_) return kNever;
  Instant wake = review_at_;
  const Signs signs = ReadSigns();
  if (signs.other_changes != signs_.other_changes) wake = std::min(wake, unhurried_review_at_);
  if (signs.of_jobs != signs_.of_jobs || signs.is_settled != signs_.is_settled) wake = context_.now.instant;
  return std::max(wake, quiet_until_);
}

const std::vector<std::string>& Plan::Selected() {
  if (std::exchange(selected_as_of_, nodes_.cache.LabelChanges()) != nodes_.cache.LabelChanges()) {
    selected_.clear();
    for (NodeStatus& node : nodes_.cache.Select(snapshot_->spec->selection))
      selected_.push_back(std::move(node.name));
  }
  return selected_;
}

// ---- A review.

void Plan::Review() {
  if (!snapshot_) {
    if (auto cancel = jobs_.CancelOthers(std::nullopt, latest_revision_)) Send(*std::move(cancel));
    return;
  }
  const api::PlanSnapshot& plan = *snapshot_;
  // The annotation comes before any revision, so that no backup can lack it.
  if (!api::HasNameOf(plan.ref, plan.annotated_identity))
    return Send(PatchPlan{{name_}, api::AnnotationPatch(api::IdentityOf(plan.ref), plan.resource_version)},
                {plan.resource_version});

  if (plan.spec) lost_ = LostHistory(plan, Selected(), nodes_, context_.now.wall);
  OpenGate();
  const std::optional<protocol::PlanRevision> stored = StoredRevision();
  const bool has_config_job = stored && jobs_.Find(*stored, protocol::Kind::kConfigUpdate) != nullptr;
  api::PlanStatus status = Revise(plan, lost_, new_epoch_, has_config_job, context_);
  if (plan.spec) return ReviewNodes(status);
  Summarize(plan, {}, context_.now.wall, status);
  WriteStatus(status);
}

std::vector<Plan::Step> Plan::StepsOf(const api::PlanStatus& status) const {
  std::vector<Step> steps;
  for (const api::PlanStep& wanted : snapshot_->spec->steps) {
    Step& step = steps.emplace_back(Step{wanted.kind});
    if (status.revisions.empty() || !status.revisions.back().IsOf(*snapshot_->spec)) continue;
    const api::Revision& revision = status.revisions.back();
    const protocol::PlanRevision ref = RevisionRef(name_, status, revision);
    step.seen = jobs_.Find(ref, step.kind);
    step.job = JobOf(step.seen);
    if (step.job != nullptr && step.job->CurrentRun() != nullptr)
      step.tracker = &step.job->CurrentRun()->Tracker();
    const bool ignores_failures =
        revision.rolled_out && !(step.tracker != nullptr && FailsWidely(*step.tracker));
    step.spec = api::PlanJobSpec(snapshot_->spec_fields, step.kind,
                                 {ref, HasStages(revision), ignores_failures, status.retries});
  }
  return steps;
}

std::vector<NodeReview::StepJob> Plan::JobsToReview(const std::vector<Step>& steps,
                                                    const api::PlanStatus& status) const {
  const bool may_start =
      Settled() != nullptr && !snapshot_->spec->policy.paused && status.revisions.back().stop_reason.empty();
  std::vector<NodeReview::StepJob> jobs;
  jobs.reserve(steps.size());
  for (const Step& step : steps) {
    const bool has_empty_stage = step.HasRun() && step.job->CurrentRun()->EmptyStage();
    jobs.push_back(
        {step.tracker, step.tracker != nullptr && step.tracker->Status().retry < status.retries,
         has_empty_stage || (may_start && (step.job == nullptr || step.job->AwaitsPlannedNodes()))});
  }
  return jobs;
}

void Plan::ReviewNodes(api::PlanStatus& status) {
  const api::PlanSnapshot& plan = *snapshot_;
  const bool was_open = has_heard_nodes_ && Settled() != nullptr;
  std::vector<Step> steps = StepsOf(status);
  const NodeReview review(context_, nodes_,
                          {name_, *plan.spec, Selected(), JobsToReview(steps, status),
                           was_open ? StoredRevision() : std::nullopt});
  if (const auto look = review.NextLook()) ReviewBy(context_.WakeFor(*look));
  if (!has_heard_nodes_) Survey(review);
  // What the nodes have just been heard to say counts from the next review.
  if (has_heard_nodes_ && !was_open && Settled() != nullptr) return ReviewBy(context_.now.instant);

  PlanSituation situation{.has_heard_nodes = has_heard_nodes_, .has_broker = context_.broker_up};
  std::string hold_up = status.restored ? "the plan waits for a resume" : "";
  if (was_open) {
    for (size_t step = 0; step < steps.size(); ++step) steps[step].nodes = review.NodesFor(step);
    RecordOutcome(steps, review, status.revisions.back(), status.retries);
    hold_up = situation.wait = HoldBackNodes(steps, review, status.revisions.back());
  }
  status.jobs.clear();
  for (const Step& step : steps) {
    if (step.seen != nullptr) status.jobs.push_back({step.kind, step.seen->ref.name});
    if (step.tracker == nullptr) continue;
    const JobStatus& job = step.tracker->Status();
    if (!step.nodes.empty() && !job.unapplied_edit.empty())
      hold_up = situation.wait = fmt::format("job {}: {}", step.seen->ref.name, job.unapplied_edit);
    if (step.tracker->IsFinished()) continue;
    if (job.pause) situation.pause = job.pause->reason;
    if (!job.reason.empty()) situation.wait = job.reason;
  }
  if (!failure_.empty()) situation.wait = failure_;
  review.Show(hold_up, status);
  Summarize(plan, situation, context_.now.wall, status);

  const bool is_recorded = plan.status && HaveSameRecord(status, *plan.status);
  // A new run replaces a tracker, so the review is void from here on.
  if (is_recorded && Settled() != nullptr) {
    if (auto request = SteerJobs(steps, status)) return Send(*std::move(request));
    // A request that has failed may no longer be needed.
    if (jobs_.DueAt() == kNever && !std::exchange(failure_, "").empty())
      return ReviewBy(context_.now.instant);
  }
  // Until the nodes have been heard, all of them would look offline.
  if (has_heard_nodes_ || !is_recorded || status.observed_generation != plan.status->observed_generation)
    WriteStatus(status);
}

void Plan::Survey(const NodeReview& review) {
  if (!context_.broker_up) return;
  const Instant now = context_.now.instant;
  Instant next = surroundings_.interrupted_at + kPresenceWait;
  if (!pinged_at_ && context_.heard_until >= next) {
    pinged_at_ = now - api::kOfflineWaitMin;
    for (const std::string& node : selected_) {
      if (nodes_.cache.Find(node) == nullptr || nodes_.presence_tracker.IsOnline(node)) continue;
      nodes_.presence_tracker.Ping(node);
      pinged_at_ = now;
    }
  }
  if (pinged_at_) {
    next = *pinged_at_ + (review.AwaitsInventories() ? InventoryWait() : api::kOfflineWaitMin);
    has_heard_nodes_ = context_.heard_until >= next;
  }
  // A time that has passed waits for the end of a backlog.
  if (!has_heard_nodes_) ReviewBy(next > now ? next : now + ReviewGap());
  OpenGate();
}

// Notes that the revision has stopped, or that it is rolled out.
void Plan::RecordOutcome(const std::vector<Step>& steps, const NodeReview& review, api::Revision& revision,
                         int64_t retries) {
  bool is_rolled_out = true;
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (step.seen != nullptr && !step.seen->stop_reason.empty()) {
      is_rolled_out = false;
      // The watch can be ahead of the answer to the write, and until that the failures do not show.
      const bool shows_why = step.tracker == nullptr || step.tracker->IsStored();
      if (shows_why && step.seen->retry >= retries && revision.stop_reason.empty())
        revision.stop_reason = Shorten(fmt::format("job {}: {}", step.seen->ref.name, step.seen->stop_reason),
                                       protocol::kReasonBytesMax);
    }
    const StatusTracker* tracker = step.tracker;
    if (tracker != nullptr && (!tracker->IsFinished() || !tracker->IsStored() || tracker->IsStopped()))
      is_rolled_out = false;
    const size_t stages = HasStages(revision) ? snapshot_->spec->steps[index].stages.size() : 0;
    const bool has_passed = tracker != nullptr && tracker->Status().phase == JobPhase::kCompleted &&
                            step.nodes.empty() && tracker->Count(NodePhase::kSuccessful) > 0 &&
                            (stages == 0 || tracker->Status().stage.number > stages);
    // What most nodes have already needs no canary. The few that happen to be online prove nothing.
    const auto enough =
        revision.skips_stages ? NodeReview::Spread::kOnlineNodes : NodeReview::Spread::kMostNodes;
    if (!has_passed && review.SpreadOf(index) < enough) is_rolled_out = false;
  }
  if (is_rolled_out && revision.stop_reason.empty() && !revision.rolled_out && !WaitsForInventories(review))
    revision.rolled_out = true;
}

// One node that never answers must not hold a revision up for good.
bool Plan::WaitsForInventories(const NodeReview& review) {
  const Instant deadline = revision_seen_at_ + InventoryWait();
  if (!review.AwaitsInventories() || context_.now.instant >= deadline) return false;
  ReviewBy(deadline);
  return true;
}

// Marks each step that must not begin now. Gives the reason, if it is worth showing.
std::string Plan::HoldBackNodes(std::vector<Step>& steps, const NodeReview& review, api::Revision& revision) {
  std::string reason;
  if (snapshot_->spec->policy.paused) reason = "the plan is paused";
  if (!revision.stop_reason.empty()) reason = "the revision has stopped";
  bool holds = !reason.empty();
  for (size_t index = 0; index < steps.size(); ++index) {
    Step& step = steps[index];
    const bool has_run = step.HasRun();
    const bool has_nodes = !step.nodes.empty();
    // A first run should have all nodes that differ, since its stages are shares of them.
    if (!has_run && has_nodes && !revision.rolled_out && WaitsForInventories(review)) holds = true;
    const bool could_start = has_nodes && (step.job == nullptr || step.job->AwaitsPlannedNodes());
    if (!holds && could_start && HasStages(revision)) {
      reason = review.FindStageWithoutNodes(index, has_run ? step.tracker->Status().stage.number : 0);
      holds = !reason.empty();
    }
    if (!holds && has_nodes && has_run && !step.tracker->IsFinished() && !could_start)
      reason = "waiting for the run in progress of " + step.seen->ref.name;
    if (const auto stage = has_run ? step.job->CurrentRun()->EmptyStage() : std::nullopt) {
      step.skips_stage = review.MaySkipStage(index, *stage);
      const Stage& empty = snapshot_->spec->steps[index].stages.at(*stage - 1);
      // Nobody has asked for this revision, so it must not cut a soak or a pause short.
      if (step.skips_stage && revision.interrupts && (empty.pause || empty.soak > 0s)) {
        step.skips_stage = false;
        revision.stop_reason = fmt::format(
            "a Secret or a ConfigMap changed before the nodes of stage {} had passed it, and they have "
            "nothing to change now",
            *stage);
      }
    }
    step.is_held_back = holds;
    // The next step begins once this one has had its first run, unless that has stopped.
    const bool is_in_first_run =
        has_run ? step.tracker->Status().run == 1 && !step.tracker->IsFinished() : has_nodes;
    if ((is_in_first_run && !revision.rolled_out) || (has_run && step.tracker->IsStopped())) holds = true;
  }
  return reason;
}

std::optional<Effect> Plan::SteerJobs(std::vector<Step>& steps, const api::PlanStatus& status) {
  const protocol::PlanRevision revision = *StoredRevision();
  if (auto cancel = jobs_.CancelOthers(revision, revision)) return cancel;
  if (status.revisions.size() == api::kRevisionsMax)
    jobs_.DeleteOlderThan(RevisionRef(name_, status, status.revisions.front()));
  for (Step& step : steps) {
    if (step.seen == nullptr) continue;
    if (auto update = jobs_.Update(*step.seen, step.spec)) return update;
  }
  if (!has_heard_nodes_) return std::nullopt;
  for (Step& step : steps) {
    if (step.skips_stage) step.job->CurrentRun()->LeaveEmptyStage(*step.skips_stage);
    if (step.is_held_back) continue;
    if (step.job != nullptr) GiveNodes(step);
    if (step.seen != nullptr || step.nodes.empty()) continue;
    if (auto create = jobs_.Create(*snapshot_, revision, step.kind, step.spec)) return create;
  }
  return std::nullopt;
}

void Plan::GiveNodes(Step& step) {
  const std::optional<RunTrigger> trigger = step.job->AwaitsPlannedNodes();
  if (!trigger || step.job->CurrentPolicy().plan_settings != step.spec["plan"]["settings"].String()) return;
  if (step.nodes.empty() && !step.HasRun())
    return jobs_.Delete(*step.seen, "no node of its plan needs it any more");
  if (step.nodes.empty() && trigger != RunTrigger::kRetry) return;

  const WallTime now = std::chrono::ceil<std::chrono::seconds>(context_.now.wall);
  const auto is_repair = [&](const NodeStatus& node) { return node.repairs.latest == now; };
  if (const auto first = std::ranges::find_if(step.nodes, is_repair); first != step.nodes.end()) {
    const size_t others = std::ranges::count_if(step.nodes, is_repair) - 1;
    context_.Record({snapshot_->ref, "Drifted", true,
                     fmt::format("puts right the drift of {}{}", first->name,
                                 others > 0 ? fmt::format(" and {} more", others) : "")});
  }
  step.job->RunOn(std::move(step.nodes));
}

void Plan::WriteStatus(const api::PlanStatus& status) {
  const api::PlanSnapshot& plan = *snapshot_;
  if (plan.status == status) return;
  Send(WritePlanStatus{{name_}, PlanStatusUpdate(plan.ref, plan.resource_version, status)},
       {plan.resource_version, PlanEvents(plan, status)});
}

void Plan::Send(Effect effect, Request request) {
  request_ = std::move(request);
  context_.Emit(std::move(effect));
}

}  // namespace edgejobs::core
