#include "broker-bridge/core/nodes/busy_nodes.h"

namespace edgejobs::core {

void BusyNodes::Join(const protocol::JobRef& job, const StatusTracker& tracker) {
  runs_[&tracker] = {job, HasHolds(job.kind, tracker.Status().work.task)};
  if (tracker.Count(NodePhase::kInProgress) > 0) by_label_.clear();
}

void BusyNodes::Leave(const StatusTracker& tracker) {
  runs_.erase(&tracker);
  if (tracker.Count(NodePhase::kInProgress) > 0 || runs_.empty()) by_label_.clear();
  ++changes_;
}

void BusyNodes::DropIfRelabelled() {
  if (label_changes_ != cache_.LabelChanges()) by_label_.clear();
  label_changes_ = cache_.LabelChanges();
}

void BusyNodes::Update(const StatusTracker& tracker, size_t node) {
  DropIfRelabelled();
  const NodeStatus& status = tracker.Node(node);
  for (auto& [label_key, groups] : by_label_) {
    const Member& run = runs_.at(&tracker);
    const std::string group = cache_.GroupOf(status.name, label_key);
    if (run.IsBusy(status)) {
      groups[group][run.job].insert(status.name);
    } else if (const auto jobs = groups.find(group); jobs != groups.end() && jobs->second.contains(run.job)) {
      std::set<std::string>& nodes = jobs->second.at(run.job);
      nodes.erase(status.name);
      if (nodes.empty()) jobs->second.erase(run.job);
    }
  }
}

const BusyNodes::ByJob& BusyNodes::InGroup(const std::string& label_key, const std::string& group) {
  DropIfRelabelled();
  const auto [entry, is_new] = by_label_.try_emplace(label_key);
  Groups& groups = entry->second;
  if (!is_new) return groups[group];
  for (const auto& [tracker, run] : runs_) {
    if (tracker->Count(NodePhase::kInProgress) == 0) continue;
    for (const NodeStatus& node : tracker->Status().nodes) {
      if (run.IsBusy(node)) groups[cache_.GroupOf(node.name, label_key)][run.job].insert(node.name);
    }
  }
  return groups[group];
}

}  // namespace edgejobs::core
