#include "broker-bridge/core/engine.h"

#include <algorithm>

#include "common/base/overloaded.h"
#include "common/protocol/messages.h"

namespace edgejobs::core {
namespace {

constexpr size_t kWritesInFlightMax = 8;

constexpr Duration kSweepInterval = 10min;
// A broker may cap how many retained messages it hands over at once, so a sweep that found orphans repeats.
constexpr Duration kSweepAgainAfter = 5s;

// The run that a cancel or a close is about.
const protocol::RunRef* DismissedRun(const Effect& effect) {
  const auto* send = std::get_if<Send>(&effect);
  if (send == nullptr) return nullptr;
  if (const auto* cancel = std::get_if<protocol::Cancel>(&send->message.body)) return &cancel->run;
  if (const auto* close = std::get_if<protocol::Close>(&send->message.body)) return &close->run;
  return nullptr;
}

}  // namespace

Engine::Engine(Settings settings, Random random)
    : topics_(std::move(settings.topics)),
      context_{.random = random,
               .lockstep = settings.lockstep,
               .publishes_per_second = settings.publishes_per_second},
      devices_{{}, PresenceTracker(context_)},
      orphans_(context_),
      ttl_controller_(context_),
      budget_(settings.write_budget) {}

void Engine::OnApiServer(Now now, bool up) {
  context_.now = now;
  if (up != std::exchange(api_server_up_, up)) Interrupt();
}

void Engine::OnBroker(Now now, bool up) {
  context_.now = now;
  context_.broker_up = up;
  devices_.presence_tracker.OnBrokerChanged();
  Interrupt();
}

void Engine::Interrupt() {
  for (auto& [ref, job] : jobs_) job.Interrupt();
  sweep_at_ = context_.now.instant;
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
  if (snapshot.deleting || snapshot.begun_by_kubeedge) return OnJobDeleted(now, ref);
  ttl_controller_.OnSeen(snapshot);
  if (Job* job = Find(ref)) return job->OnSeen(snapshot);
  Job& job = jobs_.try_emplace(ref, context_, devices_, std::move(snapshot)).first->second;
  job.TellOlderJobs();
  if (job.IsAtRest()) jobs_.erase(ref);
}

void Engine::OnJobDeleted(Now now, const protocol::JobRef& ref) {
  context_.now = now;
  ttl_controller_.Forget(ref);
  devices_.newer_jobs.OnDeleted(ref);
  if (auto entry = jobs_.extract(ref)) entry.mapped().Leave(/*deleted=*/true);
}

void Engine::OnDevice(Now now, EdgeNode device, const EdgeNodeStatus& status) {
  context_.now = now;
  const std::string name = device.name;
  const EdgeNode* known = devices_.cache.Find(name);
  const bool replaced = known != nullptr && known->key != device.key;
  if (replaced) devices_.presence_tracker.Forget(name);
  const bool relabelled = known == nullptr || known->labels != device.labels;
  devices_.cache.SetDevice(std::move(device));
  devices_.presence_tracker.Track(name, status);
  if (replaced || relabelled) OnDeviceChanged(name, replaced);
  // A device may have connected before we knew its key, and then we ignored its presence.
  if ((known == nullptr || replaced) && context_.broker_up) devices_.presence_tracker.Ping(name);
}

void Engine::OnDeviceDeleted(Now now, const std::string& name) {
  context_.now = now;
  devices_.cache.RemoveDevice(name);
  devices_.presence_tracker.Forget(name);
  OnDeviceChanged(name);
}

void Engine::OnNode(const std::string& name, Labels labels) {
  const Labels before = devices_.cache.LabelsOf(name);
  devices_.cache.SetNode(name, std::move(labels));
  if (devices_.cache.LabelsOf(name) != before) OnDeviceChanged(name, /*connection_changed=*/false);
}

void Engine::OnNodeDeleted(const std::string& name) {
  devices_.cache.RemoveNode(name);
  OnDeviceChanged(name, /*connection_changed=*/false);
}

void Engine::OnDeviceChanged(const std::string& node, bool connection_changed) {
  ++devices_.changes;
  // While a watch is behind, the cache may be too. Every run looks at all its nodes afterwards.
  if (!api_server_up_) return;
  for (auto& [ref, job] : jobs_) {
    if (Run* run = job.CurrentRun()) run->OnNodeChanged(node, connection_changed);
  }
}

bool Engine::OnMessage(Now now, const protocol::Message& message) {
  context_.now = now;
  const std::string& node = message.node;
  if (devices_.cache.Find(node) == nullptr) return false;
  PresenceTracker& presence_tracker = devices_.presence_tracker;
  return std::visit(Overloaded{
                        [&](const protocol::TaskResult& result) { return OnResult(node, result); },
                        [&](const protocol::Presence& presence) {
                          return OnPresenceNews(node, presence_tracker.OnPresence(node, presence));
                        },
                        [&](const protocol::Challenge& challenge) {
                          context_.SendTo(node, protocol::Echo{challenge.nonce});
                          return true;
                        },
                        [&](const protocol::Pong& pong) {
                          return OnPresenceNews(node, presence_tracker.OnPong(node, pong));
                        },
                        [&](const protocol::HealthReport& report) { return OnHealthReport(node, report); },
                        [](const auto& /*only_the_bridge_sends*/) { return false; },
                    },
                    message.body);
}

bool Engine::OnPresenceNews(const std::string& node, PresenceTracker::News news) {
  if (news == PresenceTracker::News::kConnected || news == PresenceTracker::News::kLeft)
    OnDeviceChanged(node);
  return news != PresenceTracker::News::kStale;
}

bool Engine::OnResult(const std::string& node, const protocol::TaskResult& result) {
  if (result.bytes_pulled > 0) {
    for (auto& [ref, job] : jobs_) {
      if (Run* run = job.CurrentRun()) run->OnBytesPulled(node, result.bytes_pulled);
    }
  }
  if (Run* run = FindRun(result.run)) return run->OnResult(node, result);
  orphans_.Add({node, result, devices_.cache.Find(node)->key});
  return true;
}

bool Engine::OnHealthReport(const std::string& node, const protocol::HealthReport& report) {
  return std::ranges::any_of(jobs_, [&](auto& entry) {
    Run* run = entry.second.CurrentRun();
    return run != nullptr && run->OnHealthReport(node, report);
  });
}

void Engine::OnStatusWritten(Now now, const protocol::JobRef& ref, const Result<Written>& written) {
  context_.now = now;
  Job* job = Find(ref);
  if (job == nullptr) return;
  const auto granted_bytes = static_cast<int64_t>(job->WriteBytes());
  job->OnWritten(written);
  budget_.Correct(static_cast<int64_t>(job->WriteBytes()) - granted_bytes);
}

void Engine::OnJobRead(Now now, const ReadJob& read, Result<JobSnapshot> snapshot) {
  context_.now = now;
  if (snapshot && (snapshot->ref != read.job || snapshot->deleting || snapshot->begun_by_kubeedge)) {
    snapshot = Fail(ErrorKind::kNotFound, "the job is gone");
  }
  // A uid never comes back, so this holds however old the read is.
  if (!snapshot && snapshot.error().kind == ErrorKind::kNotFound) OnJobDeleted(now, read.job);

  if (read.purpose == ReadJob::Purpose::kOrphans) return SettleOrphans(read.job, std::move(snapshot));
  if (Job* job = Find(read.job)) snapshot ? job->OnRead(*std::move(snapshot)) : job->OnReadFailed();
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
    const bool stays = !finished || snapshot->spec.policy.continuous;
    const auto [entry, loaded] = jobs_.try_emplace(ref, context_, devices_, *std::move(snapshot));
    entry->second.Linger();
    // The watch may have shown the job's deletion while this read was on its way, so one more read follows.
    if (loaded && stays) orphans_.Add(orphans.front());
  }
  for (const auto& [node, result, key] : orphans) {
    const EdgeNode* device = devices_.cache.Find(node);
    if (device == nullptr || device->key != key) continue;
    if (Run* run = FindRun(result.run)) {
      run->OnResult(node, result);
    } else if (gone || (has_status && result.run != stored_run)) {
      context_.SendTo(node, DismissalOf(result));
    }
  }
}

void Engine::OnDeviceWritten(Now now, const WriteDevice& write, bool succeeded) {
  context_.now = now;
  devices_.presence_tracker.OnWritten(write, succeeded);
}

void Engine::OnCredentials(Now now, const protocol::JobRef& ref, const Result<>& credentials) {
  context_.now = now;
  if (Job* job = Find(ref)) job->OnCredentials(credentials);
}

void Engine::OnDigests(Now now, const protocol::RunRef& run,
                       const Result<std::vector<std::string>>& digests) {
  context_.now = now;
  if (Job* job = Find(run.job)) job->OnDigests(run.number, digests);
}

Effects Engine::Advance(Now now) {
  context_.now = now;
  if (!api_server_up_) return TakeEffects();
  devices_.presence_tracker.Advance();
  while (const auto node = devices_.presence_tracker.TakeSilent()) OnDeviceChanged(*node);
  PrepareJobs();
  for (auto& [ref, job] : jobs_) job.TellOlderJobs();
  for (auto& [ref, job] : jobs_) job.YieldToNewerJobs();
  devices_.newer_jobs.Purge();
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    Job& job = entry->second;
    job.Advance();
    if (job.IsAtRest()) job.Leave(/*deleted=*/false);
    entry = job.IsAtRest() ? jobs_.erase(entry) : std::next(entry);
  }
  GrantWrites();
  orphans_.Advance();
  ttl_controller_.Advance();
  Sweep();
  return TakeEffects();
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
  for (const auto& request : budget_.Grant(requests, room, context_.now.instant))
    jobs_.at(*request.job).Write();
  if (requests.empty() && in_flight == 0) devices_.presence_tracker.WriteStatuses();
}

Instant Engine::NextWake() const {
  if (!api_server_up_) return kNever;
  Instant wake = std::min({devices_.presence_tracker.NextWake(), orphans_.NextWake(), budget_.NextWake(),
                           ttl_controller_.NextWake(), context_.broker_up ? sweep_at_ : kNever});
  for (const auto& [ref, job] : jobs_) {
    wake = std::min(wake, job.NextWake());
    // A write that is due already waits for the budget, or for another write's answer.
    if (job.WriteDueAt() > context_.now.instant) wake = std::min(wake, job.WriteDueAt());
  }
  return wake;
}

// The part of Engine that leaves no task retained at the broker once nobody wants it.

void Engine::Sweep() {
  if (!context_.broker_up || context_.now.instant < sweep_at_) return;
  sweep_at_ = context_.now.instant + kSweepInterval;
  context_.Emit(SweepTasks{});
}

void Engine::OnRetainedTask(Now now, const std::string& topic) {
  context_.now = now;
  if (!api_server_up_) return;
  if (const EdgeNode* device = devices_.cache.FindByWireName(topics_.NodeOf(topic))) {
    for (const auto& [ref, job] : jobs_) {
      const Run* run = job.CurrentRun();
      if (run != nullptr && run->HasTask(device->name) &&
          topics_.OfTask(device->name, ref.kind, ref.name) == topic) {
        return;
      }
    }
  }
  context_.Emit(ClearTask{topic});
  sweep_at_ = now.instant + kSweepAgainAfter;
}

// A cancel or a close takes the retained task with it, unless a newer run or namesake needs the topic.
Effects Engine::TakeEffects() {
  Effects effects;
  for (Effect& effect : std::exchange(context_.effects, {})) {
    std::optional<ClearTask> clear;
    if (const protocol::RunRef* run = DismissedRun(effect)) {
      const std::string& node = std::get<Send>(effect).message.node;
      if (!WantsTask(node, run->job))
        clear = {topics_.OfTask(node, run->job.kind, run->job.name), run->job.name};
    }
    effects.push_back(std::move(effect));
    if (clear) effects.emplace_back(*std::move(clear));
  }
  return effects;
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

}  // namespace edgejobs::core
