#include "broker-bridge/core/jobs/node_set_reader.h"

#include <algorithm>

#include "broker-bridge/core/jobs/node_sets.h"

namespace edgejobs::core {
namespace {

std::vector<std::string> SetsOf(const NodeSetReader::Waiting& waiting) {
  return waiting.snapshot.packed ? waiting.snapshot.packed->SetNames() : std::vector<std::string>();
}

bool WasJustRestored(const JobSnapshot& job, WallTime now) {
  return job.status && api::IsOfEarlierNamesake(job.ref, job.status->identity) &&
         std::chrono::abs(now - job.created) < kRestoreWait;
}

}  // namespace

void NodeSetReader::Forget(const protocol::JobRef& job) {
  waiting_.remove_if([&](const Waiting& waiting) { return !waiting.read && waiting.snapshot.ref == job; });
}

Instant NodeSetReader::NextWake() const {
  return reading_ || waiting_.empty() ? kNever
                                      : std::ranges::min_element(waiting_, {}, &Waiting::retry_at)->retry_at;
}

void NodeSetReader::Advance() {
  if (context_.now.instant < NextWake()) return;
  reading_ = true;
  context_.Emit(ReadNodeSets{SetsOf(*std::ranges::min_element(waiting_, {}, &Waiting::retry_at))});
}

std::optional<NodeSetReader::Waiting> NodeSetReader::OnRead(const ReadNodeSets& request,
                                                            Result<api::NodeSetContents> sets) {
  reading_ = false;
  // A later version of the job will do, since sets never change.
  const auto found = std::ranges::min_element(waiting_, {}, [&](const Waiting& waiting) {
    return SetsOf(waiting) == request.names ? waiting.retry_at : kNever;
  });
  if (found == waiting_.end() || SetsOf(*found) != request.names) return std::nullopt;
  if (sets) {
    const auto is_missing = [&](const std::string& name) { return !sets->contains(name); };
    found->awaits_restore =
        std::ranges::any_of(request.names, is_missing) && WasJustRestored(found->snapshot, context_.now.wall);
  }
  if (sets && !found->awaits_restore) {
    api::Unpack(found->snapshot, *std::move(sets));
  } else if (!found->read) {
    found->retry_at = context_.now.instant + kApiBackoff.Wait(found->failures++, context_.random);
    return std::nullopt;
  }
  Waiting waiting = std::move(*found);
  waiting_.erase(found);
  return waiting;
}

// A change that is running has locks on its nodes, and one that has ended may have superseded another.
bool NodeSetReader::HoldsBackTheWatch() const {
  return std::ranges::any_of(waiting_, [](const Waiting& waiting) {
    return !waiting.read && !waiting.awaits_restore &&
           (waiting.failures == 0 || InfoOf(waiting.snapshot.ref.kind).changes_target);
  });
}

}  // namespace edgejobs::core
