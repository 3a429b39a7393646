#include "broker-bridge/core/nodes/node_lock_queue.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

// An end that is not stored could be undone by a crash, and a new run hides the ends of the one before it.
bool HidesEnds(const StatusTracker& tracker) { return tracker.IsNew() && tracker.Status().run > 1; }

bool Occupies(const StatusTracker& tracker, const std::string& name, bool is_ahead) {
  const auto node = tracker.Find(name);
  if (!node) return false;
  const NodeStatus& status = tracker.Node(*node);
  if (HidesEnds(tracker) || status.HasTask() || tracker.PhaseRevision(*node) > tracker.Stored()) return true;
  return is_ahead && !status.HasEnded() && !tracker.IsStopped();
}

}  // namespace

void NodeLockQueue::Join(const Entry& entry) {
  places_[&entry.tracker] = queue_.emplace(std::pair(entry.tracker.Status().lock_ticket, entry.job), entry);
}

void NodeLockQueue::Leave(const StatusTracker& tracker) {
  const auto place = places_.extract(&tracker);
  if (!place) return;
  queue_.erase(place.mapped());
  ++changes_;
}

bool NodeLockQueue::IsInDoubt() const {
  return std::ranges::any_of(queue_, [](const auto& entry) { return HidesEnds(entry.second.tracker); });
}

const NodeLockQueue::Entry* NodeLockQueue::Blocker(const StatusTracker& tracker,
                                                   const std::string& node) const {
  const Queue::const_iterator own = places_.at(&tracker);
  for (auto ahead = std::make_reverse_iterator(own); ahead != queue_.rend(); ++ahead) {
    if (Occupies(ahead->second.tracker, node, /*is_ahead=*/true)) return &ahead->second;
  }
  // A later job can be under way on a node that a retry has added to this one.
  for (auto behind = std::next(own); behind != queue_.end(); ++behind) {
    if (Occupies(behind->second.tracker, node, /*is_ahead=*/false)) return &behind->second;
  }
  return nullptr;
}

}  // namespace edgejobs::core
