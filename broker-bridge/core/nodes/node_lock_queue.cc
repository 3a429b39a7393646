#include "broker-bridge/core/nodes/node_lock_queue.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

// An end that is not stored could be undone by a crash, and a new run hides the ends of the one before it.
bool HidesEnds(const StatusTracker& tracker) { return tracker.IsNew() && tracker.Status().run > 1; }

using LockEntry = NodeLockQueue::Entry;

bool Overtakes(const LockEntry& newer, const LockEntry& older) {
  return newer.policy.supersede && newer.tracker.Status().order > older.tracker.Status().order;
}

// One order for all nodes, so that no two jobs can wait for each other.
bool Precedes(const LockEntry& one, const LockEntry& other) {
  const auto place = [](const LockEntry& entry) {
    const JobStatus& status = entry.tracker.Status();
    return std::pair(!entry.policy.supersede, entry.policy.supersede ? -status.order : status.lock_ticket);
  };
  return place(one) != place(other) ? place(one) < place(other) : one.job < other.job;
}

bool Wants(const StatusTracker& tracker, size_t node) {
  return !tracker.Node(node).HasEnded() && !tracker.IsStopped();
}

}  // namespace

bool NodeLockQueue::IsSameChange(const Entry& entry, protocol::Kind kind, const std::string& target,
                                 const std::string& node) const {
  return entry.job.kind == kind && inventories_.TargetOn(node, entry.tracker.Status().work.task.target) ==
                                       inventories_.TargetOn(node, target);
}

// Whether `other` keeps `own` from the node. `own_node` is the node's status in `own`.
bool NodeLockQueue::HoldsUp(const Entry& other, const Entry& own, const NodeStatus& own_node) const {
  const StatusTracker& tracker = other.tracker;
  const auto node = tracker.Find(own_node.name);
  if (!node) return false;
  const NodeStatus& status = tracker.Node(*node);
  const bool has_begun = status.HasTask() && !status.attempt.empty();
  // A node at a hold has the lock already, and loses it only to a job that overtakes this one.
  if (own_node.HasTask()) {
    if (!own_node.attempt.empty()) return false;
    const bool is_at_work = status.phase == NodePhase::kInProgress;
    return (has_begun && is_at_work) || (Overtakes(other, own) && (is_at_work || Wants(tracker, *node)));
  }
  if (HidesEnds(tracker) || tracker.PhaseRevision(*node) > tracker.Stored()) return true;
  if (Overtakes(own, other)) {
    // One with the same change must first store that it skips the node.
    return has_begun ||
           (Wants(tracker, *node) &&
            IsSameChange(other, own.job.kind, own.tracker.Status().work.task.target, own_node.name));
  }
  // A later job can be under way on a node that a retry has added to this one.
  return status.HasTask() || (Wants(tracker, *node) && Precedes(other, own));
}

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

const NodeLockQueue::Entry* NodeLockQueue::NextBlocker(const Entry& own, const std::string& node) const {
  const NodeStatus& status = own.tracker.Node(*own.tracker.Find(node));
  for (const auto& [place, other] : queue_) {
    if (&other != &own && HoldsUp(other, own, status)) return &other;
  }
  return nullptr;
}

const NodeLockQueue::Entry* NodeLockQueue::Blocker(const StatusTracker& tracker,
                                                   const std::string& node) const {
  if (queue_.size() == 1) return nullptr;
  const Entry& own = places_.at(&tracker)->second;
  const Entry* blocker = NextBlocker(own, node);
  // Two jobs can hold each other up until a write has landed.
  for (size_t steps = 0; blocker != nullptr && steps < queue_.size(); ++steps) {
    const bool waits =
        blocker->tracker.Node(*blocker->tracker.Find(node)).reason_code == ReasonCode::kOtherJob;
    const Entry* next = waits ? NextBlocker(*blocker, node) : nullptr;
    if (next == nullptr || next == &own) break;
    blocker = next;
  }
  return blocker;
}

const NodeLockQueue::Entry* NodeLockQueue::Superseder(protocol::Kind kind, const std::string& target,
                                                      int64_t order, const std::string& node) const {
  for (const auto& [place, entry] : queue_) {
    const StatusTracker& tracker = entry.tracker;
    if (!entry.policy.supersede || tracker.Status().order <= order || tracker.IsNew() ||
        !IsSameChange(entry, kind, target, node))
      continue;
    if (const auto found = tracker.Find(node); found && Wants(tracker, *found)) return &entry;
  }
  return nullptr;
}

bool NodeLockQueue::HasSuperseder() const {
  return std::ranges::any_of(queue_, [](const auto& entry) { return entry.second.policy.supersede; });
}

}  // namespace edgejobs::core
