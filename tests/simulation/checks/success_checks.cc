// That a success is true, and stays so through restores, replaced devices and newer jobs.

#include <algorithm>

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {

void Checks::NoteAchievement(const std::string& node, const runner::Start& start,
                             const runner::Verdict& verdict) {
  Device& device = devices_.at(node);
  const protocol::Kind kind = start.run.job.kind;
  const bool is_last = verdict.ends_flow || IsSwap(start.action) || start.action == protocol::Action::kPull;
  if (!verdict.succeeded || !is_last) return;
  device.achievements.push_back(
      {JobOf(start.run).origin,
       InfoOf(kind).changes_target ? device.target->Content(kind) : ContentOf(start.spec),
       start.spec.pull_always, !start.spec.remove_images.empty(), DigestOf(start.spec), device.key});
}

// This goes by what the device did, and not by how messages name a run. A carried success never ran in this
// run.
void Checks::CheckSuccess(const Write& write, const std::string& node, bool carried) {
  const ShownStatus& status = write.status;
  const auto key = status.keys.find(node);
  const auto bears_it_out = [&](const Achievement& done) {
    return done.origin == write.job.origin && done.content == status.goal.content &&
           done.pulled_always == status.goal.pulls_always &&
           done.removed_image == status.goal.removes_image && done.digest == status.digest &&
           (carried || key == status.keys.end() || done.key.starts_with(key->second));
  };
  timeline_.Tally("success borne out");
  timeline_.Require(std::ranges::any_of(devices_[node].achievements, bears_it_out), Rule::kSuccess,
                    "{} is Successful in {}, but never did what that asks", node, Label(write.run));
}

Checks::Snapshot Checks::TakeSnapshot() const {
  Snapshot snapshot{jobs_};
  for (const auto& [key, part] : parts_) snapshot.slots_given_at[key] = part.slot_given_at;
  return snapshot;
}

void Checks::OnEtcdRestored(const Snapshot& snapshot) {
  for (auto& [uid, job] : jobs_) {
    std::vector<Manifest> lost = job.lost_manifests;
    lost.insert(lost.end(), job.manifests.begin(), job.manifests.end());
    const auto saved = snapshot.jobs.find(uid);
    job.deleted = true;
    if (saved != snapshot.jobs.end()) job = saved->second;
    job.rewound = true;
    job.lost_manifests = std::move(lost);
  }
  for (auto& [key, part] : parts_) {
    const auto saved = snapshot.slots_given_at.find(key);
    part.slot_given_at = saved != snapshot.slots_given_at.end() ? saved->second : std::nullopt;
    // The status may have forgotten which attempt got the go-ahead, which may even be on its way still.
    part.swapped_in.clear();
    if (part.saved) part.forgotten_attempt = part.saved->attempt;
  }
}

void Checks::OnJobRestored(const protocol::JobRef& job, const Job& original) {
  Job& restored = jobs_.at(job.uid);
  restored.origin = original.origin;
  if (original.status.run > 0 && CanChangeOrRemove(job.kind, original.status.goal) &&
      CanChangeOrRemove(job.kind, restored.manifests.front().goal))
    restored.restored_with_retry = restored.manifests.front().retry;
}

void Checks::CheckRestored(const Write& write) {
  timeline_.Tally("restored job waits");
  timeline_.Require(write.job.origin != write.job.ref.uid, Rule::kRestores,
                    "{} is called restored, and never was", Label(write.run));
  timeline_.Require(write.status.IsFinished() && write.status.Count("InProgress") == 0, Rule::kRestores,
                    "{} is restored, and goes on", Label(write.run));
}

void Checks::CheckWaitForRetry(const Write& write) {
  const std::optional<int64_t>& retry = write.job.restored_with_retry;
  if (!retry) return;
  timeline_.Tally("restored job runs");
  timeline_.Require(write.job.manifests.back().retry > *retry, Rule::kRestores,
                    "{} gives a slot, though it was restored and nobody has retried it", Label(write.run));
}

void Checks::OnKeySeen(const std::string& bridge, const std::string& node, const PublicKey& key) {
  keys_seen_.insert_or_assign({bridge, node}, key);
  Device& device = devices_[node];
  if (device.key == key.ToText()) device.key_seen_by.try_emplace(bridge, timeline_.Time());
}

bool Checks::ShowsEarlierDevice(const Job& job, const std::string& node) const {
  const auto key = job.status.keys.find(node);
  return job.status.Of(node).HasSucceeded() && key != job.status.keys.end() &&
         !devices_.at(node).key.starts_with(key->second);
}

// A status may have no room for keys, and a bridge's watch may still show the earlier key.
bool Checks::MayDoubtDevice(const Write& write, const std::string& node) {
  const Device& device = devices_[node];
  const auto key = write.job.status.keys.find(node);
  const auto seen = device.key_seen_by.find(write.bridge);
  return device.was_replaced && (key == write.job.status.keys.end() || !device.key.starts_with(key->second) ||
                                 seen == device.key_seen_by.end() || seen->second >= write.job.write_began);
}

// A retry's run is planned after the edit that asks for it, and after the stored status was written.
void Checks::CheckReplacement(const Write& write, const std::string& node) {
  if (!ShowsEarlierDevice(write.job, node)) return;
  if (!write.status.Of(node).HasSucceeded()) return timeline_.Tally("success voided");
  if (write.status.retry <= write.job.status.retry || ever_revoked_.contains(node)) return;
  const Instant planned_after =
      std::max(write.job.write_began, write.job.applied_at.at(write.job.status.generation));
  const auto& seen_by = devices_.at(node).key_seen_by;
  const auto seen = seen_by.find(write.bridge);
  timeline_.Require(seen == seen_by.end() || seen->second >= planned_after, Rule::kReplacements,
                    "{} keeps the success of the device that {} replaced", Label(write.run), node);
}

// All upgrades here have one target, and all config changes one field. A restored job keeps its age.
void Checks::NoteSuperseding(const Job& newer) {
  if (!InfoOf(newer.ref.kind).supersedes_older_jobs || newer.origin != newer.ref.uid ||
      newer.status.Count("Successful") == 0)
    return;
  for (auto& [uid, older] : jobs_) {
    if (older.ref.kind != newer.ref.kind || older.origin != uid || !older.first_stored_at ||
        *older.first_stored_at >= newer.applied_at.front()) {
      continue;
    }
    for (const auto& [node, shown] : newer.status.nodes) older.superseded.try_emplace(node, timeline_.Time());
  }
}

void Checks::CheckNotSuperseded(const Write& write, const std::string& node) {
  const auto since = write.job.superseded.find(node);
  const bool is_first_go_ahead =
      !write.status.Of(node).attempt.empty() && write.job.status.Of(node).attempt.empty();
  if (since == write.job.superseded.end() || !is_first_go_ahead || since->second >= write.job.write_began)
    return;
  timeline_.Require(!std::ranges::all_of(write.job.manifests, &Manifest::continuous), Rule::kSuperseding,
                    "{} gets a go-ahead in {}, which a newer job has superseded", node, Label(write.run));
}

void Checks::CheckSkip(const Write& write, const std::string& node) {
  const auto supersedes = [&](const auto& entry) {
    const Job& other = entry.second;
    const auto succeeded = [&](const auto& device) {
      return std::ranges::count(device.second.achievements, other.origin, &Achievement::origin) > 0;
    };
    return other.ref.kind == write.job.ref.kind && other.origin != write.job.origin &&
           (std::ranges::any_of(devices_, succeeded) ||
            std::ranges::any_of(other.manifests, &Manifest::supersede) ||
            std::ranges::any_of(other.lost_manifests, &Manifest::supersede));
  };
  timeline_.Require(std::ranges::any_of(jobs_, supersedes), Rule::kSuperseding,
                    "{} skips {}, though no other job supersedes it", Label(write.run), node);
}

}  // namespace edgejobs::simulation
