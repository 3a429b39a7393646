#pragma once

#include <map>
#include <string>

#include "broker-bridge/core/nodes/inventory_tracker.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// Lets the jobs of exclusive kinds onto a node one at a time, in the order in which their runs began. Those
// with `supersede` go first, the newest foremost.
class NodeLockQueue {
 public:
  explicit NodeLockQueue(const InventoryTracker& inventories) : inventories_(inventories) {}

  struct Entry {
    protocol::JobRef job;
    const StatusTracker& tracker;
    const Policy& policy;

    bool IsPaused() const { return policy.paused || tracker.Status().pause; }
  };

  // The ticket of a run that begins now. Creation times cannot give the order, since they are whole seconds.
  int64_t NextTicket() const { return queue_.empty() ? 1 : queue_.rbegin()->first.first + 1; }

  // The tracker and the policy must stay valid until Leave.
  void Join(const Entry& entry);
  void Leave(const StatusTracker& tracker);
  void OnStored() { ++changes_; }

  // The job that holds up the one with this tracker on `node`, or null. If that job waits there itself, it is
  // the one at the end of the line.
  const Entry* Blocker(const StatusTracker& tracker, const std::string& node) const;
  // A newer job with `supersede` that takes the node from one of this kind, target and order. Or null.
  const Entry* Superseder(protocol::Kind kind, const std::string& target, int64_t order,
                          const std::string& node) const;
  bool HasSuperseder() const;
  // Whether a run blocks all of its nodes only until its first status is stored.
  bool IsInDoubt() const;

  // Rises whenever a blocker may have gone.
  uint64_t Changes() const { return changes_; }

 private:
  using Queue = std::multimap<std::pair<int64_t, protocol::JobRef>, Entry>;

  bool IsSameChange(const Entry& entry, protocol::Kind kind, const std::string& target,
                    const std::string& node) const;
  bool HoldsUp(const Entry& other, const Entry& own, const NodeStatus& own_node) const;
  const Entry* NextBlocker(const Entry& own, const std::string& node) const;

  const InventoryTracker& inventories_;
  Queue queue_;
  std::map<const StatusTracker*, Queue::iterator> places_;
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
