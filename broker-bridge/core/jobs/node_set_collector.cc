#include "broker-bridge/core/jobs/node_set_collector.h"

#include <algorithm>

#include "broker-bridge/core/jobs/node_sets.h"

namespace edgejobs::core {
namespace {

// After a read that failed, and after a deletion in case it fails.
constexpr Duration kCheckAgainAfter = 10s;

bool AreNamesakes(const protocol::JobRef& one, const protocol::JobRef& other) {
  return one.kind == other.kind && one.name == other.name;
}

}  // namespace

void NodeSetCollector::OnNodeSet(api::NodeSetInfo info) {
  Set& set = sets_[info.name];
  if (set.info.uid != info.uid) set.awaits_job_until = context_.now.instant + kRestoreWait;
  set.info = std::move(info);
  CheckBy(set.info.job, set.awaits_job_until);
}

void NodeSetCollector::OnJob(const JobSnapshot& snapshot) {
  for (const auto& [name, set] : sets_) {
    if (AreNamesakes(set.info.job, snapshot.ref) && IsUnused(set, &snapshot))
      CheckBy(set.info.job, context_.now.instant);
  }
}

void NodeSetCollector::OnJobDeleted(const protocol::JobRef& job) {
  for (auto& [name, set] : sets_) {
    if (set.info.job == job) set.awaits_job_until = context_.now.instant;
    if (AreNamesakes(set.info.job, job)) CheckBy(set.info.job, context_.now.instant);
  }
}

bool NodeSetCollector::IsUnused(const Set& set, const JobSnapshot* job) const {
  if (job != nullptr && job->packed &&
      std::ranges::count(job->packed->sets, set.info.name, &api::NodeSetRef::name) > 0)
    return false;
  if (job == nullptr || job->ref != set.info.job) return context_.now.instant >= set.awaits_job_until;
  return api::WriteIdOf(*job) != set.info.follows;
}

void NodeSetCollector::CheckBy(const protocol::JobRef& job, Instant time) {
  check_at_.Set(job, std::min(time, check_at_.Of(job)));
}

void NodeSetCollector::Advance() {
  while (!asked_) {
    const std::optional<protocol::JobRef> job = check_at_.TakeDue(context_.now.instant);
    if (!job) return;
    std::vector<Set> sets;
    for (const auto& [name, set] : sets_) {
      if (set.info.job == *job) sets.push_back(set);
    }
    if (sets.empty()) continue;
    asked_ = std::move(sets);
    context_.Emit(ReadJob{context_.RequestFor(*job), ReadJob::Purpose::kNodeSets});
  }
}

void NodeSetCollector::OnRead(const ReadJob& read, const Result<JobSnapshot>& snapshot) {
  const std::vector<Set> asked = std::exchange(asked_, std::nullopt).value_or(std::vector<Set>());
  const Instant now = context_.now.instant;
  if (!snapshot && snapshot.error().kind != ErrorKind::kNotFound)
    return CheckBy(read.job, now + kCheckAgainAfter);
  for (const Set& set : asked) {
    if (!sets_.contains(set.info.name)) continue;
    if (IsUnused(set, snapshot ? &*snapshot : nullptr)) {
      context_.Emit(DeleteNodeSet{set.info.name, set.info.uid});
      CheckBy(read.job, now + kCheckAgainAfter);
    } else if (now < set.awaits_job_until) {
      CheckBy(read.job, set.awaits_job_until);
    }
  }
}

}  // namespace edgejobs::core
