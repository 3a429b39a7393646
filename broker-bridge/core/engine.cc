#include "broker-bridge/core/engine.h"

#include <algorithm>
#include <utility>

#include "common/base/overloaded.h"
#include "common/protocol/messages.h"

namespace edgejobs::core {
namespace {

constexpr size_t kWritesInFlightMax = 8;
// A backlog delays timeouts. One that never ends must not keep jobs from ending.
constexpr Duration kBacklogWaitMax = 5min;
constexpr Duration kBacklogLookGap = 20ms;

// Whether loading the job would change nothing, so that its NodeSets need not be read.
bool IsOfNoConcern(const JobSnapshot& job) {
  return job.status && job.status->phase != JobPhase::kInProgress && !job.spec.policy.RunsAgain() &&
         !InfoOf(job.ref.kind).supersedes_older_jobs && job.status->observed_generation == job.generation &&
         job.status->identity == api::IdentityOf(job.ref) && !NeedsAnnotation(job);
}

}  // namespace

void Engine::OnApiServer(Now now, bool up) {
  context_.now = now;
  if (up != std::exchange(api_server_up_, up)) Interrupt();
}

void Engine::OnBroker(Now now, bool up) {
  context_.now = now;
  context_.broker_up = up;
  context_.outbox.OnBroker(up);
  if (up) edge_nodes_.OnBrokerUp();
  nodes_.presence_tracker.OnBrokerChanged();
  Interrupt();
}

void Engine::Interrupt() {
  for (auto& [ref, job] : jobs_) job.Interrupt();
  plans_.Interrupt();
  retained_tasks_.SweepSoon();
}

Job* Engine::Find(const protocol::JobRef& ref) {
  const auto found = jobs_.find(ref);
  return found == jobs_.end() ? nullptr : &found->second;
}

Run* Engine::FindRun(const protocol::RunRef& ref) {
  const protocol::JobRef job_ref = JobOfRun(ref);
  Job* job = Find(job_ref);
  Run* run = job != nullptr ? job->CurrentRun() : nullptr;
  if (run == nullptr || run->Tracker().IsNew()) return nullptr;
  return RunOf(job_ref, run->Tracker().Status()) == ref ? run : nullptr;
}

void Engine::OnJob(Now now, JobSnapshot snapshot) {
  context_.now = now;
  const protocol::JobRef ref = snapshot.ref;
  context_.selector.OnJob(ref);
  if (auto event = pauses_.OnJob(snapshot)) context_.events.Add(*std::move(event));
  migration_.OnJob(snapshot);
  set_collector_.OnJob(snapshot);
  plans_.OnJob(snapshot);
  nodes_.inventories.OnJob(ref);
  set_reader_.Forget(ref);
  if (snapshot.deleting || snapshot.begun_by_kubeedge) return Drop(ref);

  RefuseIfDisabled(snapshot);
  ttl_controller_.OnSeen(snapshot);
  TakeJob(std::move(snapshot));
}

void Engine::TakeJob(JobSnapshot snapshot) {
  const protocol::JobRef ref = snapshot.ref;
  if (Job* job = Find(ref)) return job->OnSeen(snapshot);
  if (snapshot.packed) {
    if (!IsOfNoConcern(snapshot)) set_reader_.Add({std::move(snapshot)});
    return;
  }
  Job& job = jobs_.try_emplace(ref, context_, nodes_, std::move(snapshot)).first->second;
  job.TellOlderJobs();
  if (job.IsAtRest()) jobs_.erase(ref);
}

void Engine::OnJobDeleted(Now now, const protocol::JobRef& ref) {
  context_.now = now;
  context_.selector.OnJobDeleted(ref);
  pauses_.OnJobDeleted(ref);
  migration_.OnJobDeleted(ref);
  set_collector_.OnJobDeleted(ref);
  plans_.OnJobDeleted(ref);
  Drop(ref);
}

void Engine::OnNodeSetDeleted(const std::string& name) {
  set_collector_.OnNodeSetDeleted(name);
  for (auto& [ref, job] : jobs_) job.OnNodeSetDeleted(name);
}

void Engine::RefuseIfDisabled(JobSnapshot& snapshot) const {
  const protocol::Kind kind = snapshot.ref.kind;
  if (!context_.settings.disabled_kinds.contains(kind)) return;
  snapshot.spec.policy.problem =
      fmt::format("{} is disabled: it is not in the bridge's --kinds", InfoOf(kind).name);
}

// The job is gone, or is not this bridge's to run.
void Engine::Drop(const protocol::JobRef& ref) {
  ttl_controller_.Forget(ref);
  set_reader_.Forget(ref);
  nodes_.newer_jobs.OnDeleted(ref);
  if (auto entry = jobs_.extract(ref)) entry.mapped().Leave(/*deleted=*/true);
}

void Engine::OnEdgeNode(Now now, api::EdgeNodeSnapshot snapshot) {
  context_.now = now;
  nodes_.inventories.OnEdgeNode(snapshot);
  node_statuses_.OnEdgeNode(snapshot);
  diagnoses_.OnEdgeNode(snapshot);
  edge_nodes_.OnEdgeNode(std::move(snapshot));
}

void Engine::OnEdgeNodeDeleted(Now now, const std::string& name) {
  context_.now = now;
  edge_nodes_.OnEdgeNodeDeleted(name);
  enrollments_.OnEdgeNodeDeleted();
  diagnoses_.OnEdgeNodeDeleted(name);
  node_statuses_.OnEdgeNodeDeleted(name);
}

void Engine::OnNodeChanged(const std::string& node, bool connection_changed) {
  ++nodes_.changes;
  enrollments_.OnNodeChanged();
  if (connection_changed) nodes_.inventories.Forget(node);
  // While a watch is behind, the cache may be too. Every run looks at all its nodes afterwards.
  if (!api_server_up_) return;
  for (auto& [ref, job] : jobs_) {
    if (Run* run = job.CurrentRun()) run->OnNodeChanged(node, connection_changed);
  }
}

Receipt Engine::OnPublication(Now now, std::string_view topic, std::string_view payload, bool retained) {
  context_.now = now;
  edge_nodes_.ApplyRevocations();
  const Router::Route route = router_.Receive(topic, payload, retained);
  if (const auto* rejection = std::get_if<protocol::Rejection>(&route)) return {true, *rejection};
  if (const auto* message = std::get_if<protocol::Message>(&route)) {
    if (OnMessage(*message)) return {true};
    return {true, protocol::Rejection{protocol::RejectReason::kStale, "it is a duplicate or out of date"}};
  }
  if (std::holds_alternative<Router::RetainedTask>(route) && MaySweep()) retained_tasks_.OnFound(topic);
  return {};
}

bool Engine::OnMessage(const protocol::Message& message) {
  const std::string& node = message.node;
  PresenceTracker& tracker = nodes_.presence_tracker;
  // The rotator hears even a presence that is not believed yet: a node needs the newest key to answer its
  // ping.
  const Overloaded handlers{
      [&](const protocol::TaskResult& result) { return OnResult(node, result); },
      [&](const protocol::HealthReport& report) { return OnHealthReport(node, report); },
      [&](const protocol::InventoryReport& report) { return nodes_.inventories.OnReport(node, report); },
      [&](const protocol::Presence& presence) {
        rotator_.OnPresence(node, presence);
        return OnPresenceChange(node, tracker.OnPresence(node, presence), /*is_fresh=*/false);
      },
      [&](const protocol::Pong& pong) {
        rotator_.OnPresence(node, pong.presence);
        return OnPresenceChange(node, tracker.OnPong(node, pong), /*is_fresh=*/true);
      },
      [&](const protocol::Challenge& challenge) {
        context_.outbox.Answer({node, protocol::Echo{challenge.nonce}});
        return true;
      },
      [&](const protocol::Certificate& shown) { return rotator_.OnCertificate(node, shown); },
      [&](const protocol::Diagnosis& diagnosis) { return diagnoses_.OnDiagnosis(node, diagnosis); },
      [&](const protocol::TransferRequest& request) {
        transfers_.OnRequest(node, request);
        return true;
      },
      // While a watch is behind, the device gets no answer, and asks again.
      [&](const protocol::Enroll& ask) { return !api_server_up_ || enrollments_.OnEnroll(node, ask); },
      [](const auto& /*only_the_bridge_sends*/) { return false; },
  };
  return std::visit(handlers, message.body);
}

bool Engine::OnPresenceChange(const std::string& node, PresenceTracker::Change change, bool is_fresh) {
  using enum PresenceTracker::Change;
  if (change == kConnected || change == kLeft) OnNodeChanged(node, /*connection_changed=*/true);
  if (change != kStale) nodes_.inventories.OnPresence(node, is_fresh);
  return change != kStale;
}

bool Engine::OnResult(const std::string& node, const protocol::TaskResult& result) {
  if (result.bytes_pulled > 0) {
    for (auto& [ref, job] : jobs_) {
      if (Run* run = job.CurrentRun()) run->OnBytesPulled(node, result.bytes_pulled);
    }
  }
  Run* run = FindRun(result.run);
  const bool is_news = run != nullptr && run->OnResult(node, result);
  if (result.IsFinal()) nodes_.inventories.OnFinalResult(node, result.inventory, /*ends_run=*/is_news);
  if (run != nullptr) return is_news;
  OrphanResults::Orphan orphan{node, result, nodes_.cache.Find(node)->key};
  orphan.result.inventory = {};
  orphans_.Add(std::move(orphan));
  return true;
}

bool Engine::OnHealthReport(const std::string& node, const protocol::HealthReport& report) {
  return std::ranges::any_of(jobs_, [&](auto& entry) {
    Run* run = entry.second.CurrentRun();
    return run != nullptr && run->OnHealthReport(node, report);
  });
}

bool Engine::MaySweep() const {
  return api_server_up_ && set_reader_.IsIdle() && context_.broker_up && context_.settings.retain;
}

bool Engine::LooksAfterTask(std::string_view topic) const {
  const protocol::Topics& topics = context_.settings.topics;
  const EdgeNode* node = context_.node_cache.FindByWireName(topics.NodeOf(topic));
  const auto wants_it = [&](const auto& entry) {
    const auto& [ref, job] = entry;
    const Run* run = job.CurrentRun();
    return run != nullptr && run->LooksAfterTask(node->name) &&
           topics.OfTask(node->name, ref.kind, ref.name) == topic;
  };
  return node != nullptr && std::ranges::any_of(jobs_, wants_it);
}

bool Engine::WantsTask(const std::string& node, const protocol::JobRef& namesake) const {
  for (auto entry = jobs_.lower_bound({namesake.kind, namesake.name, ""});
       entry != jobs_.end() && entry->first.kind == namesake.kind && entry->first.name == namesake.name;
       ++entry) {
    const Run* run = entry->second.CurrentRun();
    if (run != nullptr && run->HasTask(node)) return true;
  }
  return false;
}

void Engine::OnStatusWritten(Now now, const JobRequest& request, const Result<Written>& written) {
  context_.now = now;
  Job* job = Find(request.job);
  // If the job has left and come back, the one in memory is not the one that asked.
  if (job != nullptr && context_.selector.IsCurrent(request)) job->OnWritten(written);
}

void Engine::OnJobRead(Now now, const ReadJob& read, Result<JobSnapshot> snapshot) {
  context_.now = now;
  if (read.purpose == ReadJob::Purpose::kNodeSets) return set_collector_.OnRead(read, snapshot);
  if (snapshot && snapshot->ref == read.job) {
    if (const Result<> ours = context_.selector.Check(read, snapshot->labels); !ours)
      snapshot = Forward(ours);
  }
  if (snapshot && (snapshot->ref != read.job || snapshot->deleting || snapshot->begun_by_kubeedge))
    snapshot = Fail(ErrorKind::kNotFound, "the job is gone");
  if (snapshot) RefuseIfDisabled(*snapshot);
  // A uid never comes back, so this holds however old the read is.
  if (!snapshot && snapshot.error().kind == ErrorKind::kNotFound) Drop(read.job);

  Job* job = Find(read.job);
  const bool for_orphans = read.purpose == ReadJob::Purpose::kOrphans;
  if (snapshot && snapshot->packed &&
      (for_orphans ? job == nullptr : job != nullptr && job->Loads(*snapshot)))
    return set_reader_.Add({*std::move(snapshot), read});
  if (for_orphans) return SettleOrphans(read.job, std::move(snapshot));
  if (job != nullptr) snapshot ? job->OnRead(*std::move(snapshot)) : job->OnReadFailed();
}

void Engine::OnNodeSetsRead(Now now, const ReadNodeSets& request, Result<api::NodeSetContents> sets) {
  context_.now = now;
  std::optional<NodeSetReader::Waiting> waited = set_reader_.OnRead(request, std::move(sets));
  if (!waited) return;
  if (!waited->read) return TakeJob(std::move(waited->snapshot));
  if (!waited->snapshot.packed) return OnJobRead(now, *waited->read, std::move(waited->snapshot));
  OnJobRead(now, *waited->read, Fail(ErrorKind::kUnavailable, "its NodeSets cannot be read"));
}

void Engine::SettleOrphans(const protocol::JobRef& ref, Result<JobSnapshot> snapshot) {
  const std::vector<OrphanResults::Orphan> orphans = orphans_.OnRead(ref);
  const bool gone = !snapshot && snapshot.error().kind == ErrorKind::kNotFound;
  if (!snapshot && !gone) return;  // The nodes will send their results again.

  const bool has_status = !gone && snapshot->status;
  // A run is stored before any node hears of it, so one that this read does not show is over for good.
  const protocol::RunRef stored_run = has_status ? RunOf(ref, *snapshot->status) : protocol::RunRef();
  const bool finished = has_status && snapshot->status->phase != JobPhase::kInProgress;
  if (!gone) {
    if (Job* job = Find(ref)) job->TakeSpec(*snapshot);
    const bool stays = !finished || snapshot->spec.policy.RunsAgain();
    const auto [entry, loaded] = jobs_.try_emplace(ref, context_, nodes_, *std::move(snapshot));
    entry->second.Linger();
    // The watch may have shown an edit or a deletion while this read was on its way, so one more read
    // follows.
    if (loaded && stays) orphans_.Add(orphans.front());
  }
  for (const auto& [node, result, key] : orphans) {
    const EdgeNode* enrolled = nodes_.cache.Find(node);
    if (enrolled == nullptr || enrolled->key != key) continue;
    if (Run* run = FindRun(result.run)) {
      run->OnResult(node, result);
    } else if (gone || (has_status && result.run != stored_run)) {
      context_.outbox.Dismiss(node, result.run, result.IsFinal());
    }
  }
}

void Engine::OnDigests(Now now, const protocol::RunRef& run,
                       const Result<std::vector<std::string>>& digests) {
  context_.now = now;
  if (Job* job = Find(run.job)) job->OnDigests(run.number, digests);
}

Effects Engine::Advance(Now now, const Credit& credit) {
  context_.now = now;
  if (!credit.has_backlog) caught_up_at_ = now.instant;
  context_.heard_until = std::max(caught_up_at_, now.instant - kBacklogWaitMax);
  context_.outbox.BeginTurn(credit);
  edge_nodes_.ApplyRevocations();
  // These need no watch to be current, since they repeat what they send and fence what they write.
  rotator_.Advance();
  diagnoses_.Advance();
  migration_.Advance();
  set_reader_.Advance();
  if (KnowsAllJobs()) {
    AdvanceNodes();
    plans_.Advance();
    AdvanceJobs();
    transfers_.Advance();
    GrantWrites();
    nodes_.inventories.Advance(std::bind_front(&PlanClaims::RequestFor, &nodes_.plans));
    nodes_.presence_tracker.SendPings();
    orphans_.Advance();
    ttl_controller_.Advance();
    set_collector_.Advance();
    if (MaySweep()) retained_tasks_.Advance();
  } else {
    context_.events.Advance();
  }
  node_statuses_.WriteDiagnoses();
  context_.outbox.EndTurn(std::bind_front(&Engine::WantsTask, this));
  return std::exchange(context_.effects, {});
}

void Engine::AdvanceNodes() {
  node_statuses_.WriteRevocations();
  enrollments_.Advance();
  nodes_.presence_tracker.Advance();
  while (const auto node = nodes_.presence_tracker.TakeSilent())
    OnNodeChanged(*node, /*connection_changed=*/true);
  while (const auto drops = sender_budget_.TakeDrops()) {
    if (context_.node_cache.Find(drops->node) != nullptr) node_statuses_.AddDrops(drops->node, drops->count);
  }
}

void Engine::AdvanceJobs() {
  for (const auto& [ref, credentials] : context_.secrets.TakeChanges()) {
    if (Job* job = Find(ref)) job->OnCredentials(credentials);
  }
  PrepareJobs();
  for (auto& [ref, job] : jobs_) job.TellOlderJobs();
  for (auto& [ref, job] : jobs_) job.YieldToNewerJobs();
  nodes_.newer_jobs.Purge();
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    Job& job = entry->second;
    job.Advance();
    if (job.IsAtRest()) job.Leave(/*deleted=*/false);
    entry = job.IsAtRest() ? jobs_.erase(entry) : std::next(entry);
  }
}

// Jobs that are new together, as after an outage, take their turns in the order of their creation.
void Engine::PrepareJobs() {
  std::multimap<WallTime, Job*> unstarted;
  for (auto& [ref, job] : jobs_) {
    if (job.CurrentRun() == nullptr) {
      unstarted.emplace(job.Created(), &job);
    } else {
      job.Prepare();
    }
  }
  for (const auto& [created, job] : unstarted) job->Prepare();
}

void Engine::GrantWrites() {
  std::vector<WriteBudget::Request> requests;
  size_t in_flight = 0;
  int64_t order_max = INT64_MAX;
  for (const auto& [ref, job] : jobs_) {
    if (job.IsStoringSuperseded()) order_max = std::min(order_max, job.Order());
  }
  for (const auto& [ref, job] : jobs_) {
    if (job.IsWriting()) ++in_flight;
    const Instant due = job.WriteDueAt();
    if (due <= context_.now.instant && job.Order() <= order_max)
      requests.push_back({&ref, job.WriteBytes(), due});
  }
  const size_t room = kWritesInFlightMax - std::min(in_flight, kWritesInFlightMax);
  const auto granted = budget_.Grant(requests, room, context_.now.instant);
  for (const auto& request : granted)
    budget_.Correct(static_cast<int64_t>(jobs_.at(*request.job).Write()) -
                    static_cast<int64_t>(request.bytes));
  // Whatever else the bridge writes waits for the jobs' statuses.
  if (in_flight == 0 && requests.empty()) node_statuses_.WritePresence();
  if (in_flight == 0 && granted.empty()) context_.events.Advance();
}

bool Engine::IsIdle() const {
  return jobs_.empty() && orphans_.IsIdle() && transfers_.IsIdle() && set_reader_.IsIdle() &&
         context_.secrets.IsIdle() && context_.outbox.IsIdle();
}

Instant Engine::NextWake() const {
  const Instant now = context_.now.instant;
  if (context_.outbox.WantsTurn()) return now;
  // A timer that waits for the end of a backlog stays due.
  return context_.heard_until < now ? std::max(EarliestWake(), now + kBacklogLookGap) : EarliestWake();
}

Instant Engine::EarliestWake() const {
  Instant wake = std::min({rotator_.NextWake(), diagnoses_.NextWake(), migration_.NextWake(),
                           set_reader_.NextWake(), node_statuses_.NextWake(), context_.events.NextWake()});
  if (!KnowsAllJobs()) return wake;
  if (context_.secrets.HasChanges()) return context_.now.instant;
  wake = std::min({wake, nodes_.presence_tracker.NextWake(), nodes_.inventories.NextWake(), plans_.NextWake(),
                   sender_budget_.NextWake(), enrollments_.NextWake(), transfers_.NextWake(),
                   orphans_.NextWake(), budget_.NextWake(), ttl_controller_.NextWake(),
                   set_collector_.NextWake(), MaySweep() ? retained_tasks_.NextWake() : kNever});
  for (const auto& [ref, job] : jobs_) {
    wake = std::min(wake, job.NextWake());
    // A write that is due already waits for the budget, or for another write's answer.
    if (job.WriteDueAt() > context_.now.instant) wake = std::min(wake, job.WriteDueAt());
  }
  return wake;
}

}  // namespace edgejobs::core
