#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "broker-bridge/core/nodes/node_cache.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// The nodes on which jobs are at work, by group: those that have their go-ahead, or need none, and have not
// ended. It costs nothing until somebody asks about a label.
class BusyNodes {
 public:
  using ByJob = std::map<protocol::JobRef, std::set<std::string>>;

  explicit BusyNodes(const NodeCache& cache) : cache_(cache) {}

  // The tracker must stay valid until Leave.
  void Join(const protocol::JobRef& job, const StatusTracker& tracker);
  void Leave(const StatusTracker& tracker);
  // Call it whenever the node's phase or attempt may have changed.
  void Update(const StatusTracker& tracker, size_t node);
  void OnStored() { ++changes_; }

  // Valid until the next call.
  const ByJob& InGroup(const std::string& label_key, const std::string& group);
  // Rises whenever a node may have ceased to be busy, though not at once.
  uint64_t Changes() const { return changes_; }

 private:
  struct Member {
    protocol::JobRef job;
    bool has_holds = false;

    bool IsBusy(const NodeStatus& node) const {
      return node.phase == NodePhase::kInProgress && (!node.attempt.empty() || !has_holds);
    }
  };
  using Groups = std::unordered_map<std::string, ByJob>;

  void DropIfRelabelled();

  const NodeCache& cache_;
  std::map<const StatusTracker*, Member> runs_;
  std::map<std::string, Groups> by_label_;
  uint64_t label_changes_ = 0;
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
