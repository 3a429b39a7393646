#include "broker-bridge/monitor/census.h"

#include "broker-bridge/rollout/restores.h"

namespace edgejobs::monitor {
namespace {

using rollout::Cause;

size_t HashOf(std::string_view name) { return std::hash<std::string_view>()(name); }

bool IsFinal(JobState state) { return state == JobState::kCompleted || state == JobState::kFailure; }

JobState StateOf(const rollout::JobSnapshot& snapshot) {
  if (snapshot.begun_by_kubeedge) return JobState::kBegunByKubeEdge;
  // A status without a write id is KubeEdge's, of a job that is about to be adopted.
  if (!snapshot.status || snapshot.status->write_id.empty()) return JobState::kPending;
  if (snapshot.status->phase == rollout::JobPhase::kCompleted) return JobState::kCompleted;
  if (snapshot.status->phase == rollout::JobPhase::kFailure) return JobState::kFailure;
  return snapshot.status->pause || snapshot.spec.policy.paused ? JobState::kPaused : JobState::kInProgress;
}

}  // namespace

Census::Job Census::Describe(const rollout::JobSnapshot& snapshot) {
  Job job{StateOf(snapshot)};
  if (!snapshot.status) return job;
  job.run = snapshot.status->run;
  job.observed_generation = snapshot.status->observed_generation;
  for (const rollout::NodeStatus& node : snapshot.status->nodes) {
    if (node.HasEnded()) ++job.outcomes[node.CountsAsSucceeded() ? Cause::kNone : node.cause];
  }
  return job;
}

void Census::OnJob(const rollout::JobSnapshot& snapshot) {
  const Job now = Describe(snapshot);
  const auto [entry, first_seen] = jobs_.try_emplace(snapshot.ref, now);
  // What a restored job shows happened before the backup.
  if (!first_seen && now.state != JobState::kPending && snapshot.status && !IsRestored(snapshot))
    CountNews(entry->second, now, snapshot);
  entry->second = now;
}

void Census::CountNews(const Job& before, const Job& now, const rollout::JobSnapshot& snapshot) {
  JobCounters& counters = counters_.jobs[snapshot.ref.kind];
  const bool new_run = now.run != before.run;
  // A run that an edit began keeps at most the successes. One that newcomers began keeps the failures too.
  const bool failures_are_new = new_run && now.observed_generation != before.observed_generation;
  for (size_t index = 0; index < rollout::kCauseCount; ++index) {
    const auto cause = static_cast<Cause>(index);
    const uint64_t known = failures_are_new && cause != Cause::kNone ? 0 : before.outcomes[cause];
    counters.outcomes[cause] += now.outcomes[cause] - std::min(known, now.outcomes[cause]);
  }

  if (!IsFinal(now.state) || (IsFinal(before.state) && !new_run)) return;
  ++(now.state == JobState::kCompleted ? counters.completed : counters.failed);
  const rollout::JobStatus& status = *snapshot.status;
  // A job that was refused never ran.
  if (status.run > 0 && status.completion_time)
    counters.duration.Add(std::max(0ms, *status.completion_time - status.start_time));
}

void Census::OnDevice(std::string_view name, const rollout::DeviceStatus& status) {
  devices_[HashOf(name)] = {status.online, ParseTime(status.certificate_expiry).value_or(WallTime::max())};
}

void Census::OnDeviceDeleted(std::string_view name) { devices_.erase(HashOf(name)); }

Inventory Census::Take() const {
  Inventory inventory{.nodes_enrolled = devices_.size()};
  for (const auto& [hash, device] : devices_) {
    if (device.online) ++inventory.nodes_online;
    if (device.expiry < inventory.soonest_node_expiry.value_or(WallTime::max()))
      inventory.soonest_node_expiry = device.expiry;
  }
  for (const auto& [ref, job] : jobs_) ++inventory.jobs[ref.kind][job.state];
  return inventory;
}

}  // namespace edgejobs::monitor
