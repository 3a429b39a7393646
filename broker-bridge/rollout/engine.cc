#include "broker-bridge/rollout/engine.h"

#include <algorithm>

#include "common/overloaded.h"
#include "common/protocol/run_id.h"

namespace edgejobs::rollout {
namespace {

constexpr size_t kWritesInFlightMax = 8;

}  // namespace

Engine::Engine(Settings settings, Random random)
    : topics_(std::move(settings.topics)),
      context_{.random = random,
               .lockstep = settings.lockstep,
               .publishes_per_second = settings.publishes_per_second},
      devices_{{}, Liveness(context_)},
      strays_(context_),
      reaper_(context_),
      budget_(settings.write_budget) {}

void Engine::OnApiServer(Now now, bool up) {
  context_.now = now;
  if (up != std::exchange(api_server_up_, up)) Interrupt();
}

void Engine::OnBroker(Now now, bool up) {
  context_.now = now;
  context_.broker_up = up;
  devices_.liveness.OnBrokerChanged();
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
  if (run == nullptr || run->Book().IsNew()) return nullptr;
  return RunOf(job_ref, run->Book().Status()) == ref ? run : nullptr;
}

void Engine::OnJob(Now now, JobSnapshot snapshot) {
  context_.now = now;
  const protocol::JobRef ref = snapshot.ref;
  if (snapshot.deleting || snapshot.begun_by_kubeedge) return OnJobDeleted(now, ref);
  reaper_.OnSeen(snapshot);
  if (Job* job = Find(ref)) return job->OnSeen(snapshot);
  Job& job = jobs_.try_emplace(ref, context_, devices_, std::move(snapshot)).first->second;
  job.TellOlderJobs();
  if (job.IsAtRest()) jobs_.erase(ref);
}

void Engine::OnJobDeleted(Now now, const protocol::JobRef& ref) {
  context_.now = now;
  reaper_.Forget(ref);
  devices_.newer_jobs.OnDeleted(ref);
  if (auto entry = jobs_.extract(ref)) entry.mapped().Leave(/*deleted=*/true);
}

void Engine::OnDevice(Now now, Device device, const DeviceStatus& status) {
  context_.now = now;
  const std::string name = device.name;
  const Device* known = devices_.roster.Find(name);
  const bool replaced = known != nullptr && known->key != device.key;
  if (replaced) devices_.liveness.Forget(name);
  const bool relabelled = known == nullptr || known->labels != device.labels;
  devices_.roster.SetDevice(std::move(device));
  devices_.liveness.Track(name, status);
  if (replaced || relabelled) OnDeviceChanged(name, replaced);
  // A device may have connected before we knew its key, and then we ignored its presence.
  if ((known == nullptr || replaced) && context_.broker_up) devices_.liveness.Ping(name);
}

void Engine::OnDeviceDeleted(Now now, const std::string& name) {
  context_.now = now;
  devices_.roster.RemoveDevice(name);
  devices_.liveness.Forget(name);
  OnDeviceChanged(name);
}

void Engine::OnNode(const std::string& name, Labels labels) {
  const Labels before = devices_.roster.LabelsOf(name);
  devices_.roster.SetNode(name, std::move(labels));
  if (devices_.roster.LabelsOf(name) != before) OnDeviceChanged(name, /*connection_changed=*/false);
}

void Engine::OnNodeDeleted(const std::string& name) {
  devices_.roster.RemoveNode(name);
  OnDeviceChanged(name, /*connection_changed=*/false);
}

void Engine::OnDeviceChanged(const std::string& node, bool connection_changed) {
  ++devices_.changes;
  // While a watch is behind, the roster may be too. Every run looks at all its nodes afterwards.
  if (!api_server_up_) return;
  for (auto& [ref, job] : jobs_) {
    if (Run* run = job.CurrentRun()) run->OnDeviceChanged(node, connection_changed);
  }
}

bool Engine::OnMessage(Now now, const protocol::Message& message) {
  context_.now = now;
  const std::string& node = message.node;
  if (devices_.roster.Find(node) == nullptr) return false;
  Liveness& liveness = devices_.liveness;
  return std::visit(
      Overloaded{
          [&](const protocol::TaskResult& result) { return OnResult(node, result); },
          [&](const protocol::Presence& presence) {
            return OnPresenceNews(node, liveness.OnPresence(node, presence));
          },
          [&](const protocol::Challenge& challenge) {
            context_.SendTo(node, protocol::Echo{challenge.nonce});
            return true;
          },
          [&](const protocol::Pong& pong) { return OnPresenceNews(node, liveness.OnPong(node, pong)); },
          [&](const protocol::HealthReport& report) { return OnHealthReport(node, report); },
          [](const auto& /*only_the_bridge_sends*/) { return false; },
      },
      message.body);
}

bool Engine::OnPresenceNews(const std::string& node, Liveness::News news) {
  if (news == Liveness::News::kConnected || news == Liveness::News::kLeft) OnDeviceChanged(node);
  return news != Liveness::News::kStale;
}

bool Engine::OnResult(const std::string& node, const protocol::TaskResult& result) {
  if (result.bytes_pulled > 0) {
    for (auto& [ref, job] : jobs_) {
      if (Run* run = job.CurrentRun()) run->OnBytesPulled(node, result.bytes_pulled);
    }
  }
  if (Run* run = FindRun(result.run)) return run->OnResult(node, result);
  strays_.Add({node, result, devices_.roster.Find(node)->key});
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

  if (read.purpose == ReadJob::Purpose::kStrays) return SettleStrays(read.job, std::move(snapshot));
  if (Job* job = Find(read.job)) snapshot ? job->OnRead(*std::move(snapshot)) : job->OnReadFailed();
}

void Engine::SettleStrays(const protocol::JobRef& ref, Result<JobSnapshot> snapshot) {
  const std::vector<Strays::Stray> strays = strays_.OnRead(ref);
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
    if (loaded && stays) strays_.Add(strays.front());
  }
  for (const auto& [node, result, key] : strays) {
    const Device* device = devices_.roster.Find(node);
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
  devices_.liveness.OnWritten(write, succeeded);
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
  devices_.liveness.Advance();
  while (const auto node = devices_.liveness.TakeSilent()) OnDeviceChanged(*node);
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
  strays_.Advance();
  reaper_.Advance();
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
  if (requests.empty() && in_flight == 0) devices_.liveness.WriteStatuses();
}

Instant Engine::NextWake() const {
  if (!api_server_up_) return kNever;
  Instant wake = std::min({devices_.liveness.NextWake(), strays_.NextWake(), budget_.NextWake(),
                           reaper_.NextWake(), context_.broker_up ? sweep_at_ : kNever});
  for (const auto& [ref, job] : jobs_) {
    wake = std::min(wake, job.NextWake());
    // A write that is due already waits for the budget, or for another write's answer.
    if (job.WriteDueAt() > context_.now.instant) wake = std::min(wake, job.WriteDueAt());
  }
  return wake;
}

}  // namespace edgejobs::rollout
