#include "broker-bridge/core/nodes/node_cache.h"

#include <algorithm>

#include "common/protocol/topics.h"

namespace edgejobs::core {

void NodeCache::SetDevice(EdgeNode device) {
  const std::string name = device.name;
  by_wire_name_[protocol::WireName(name)] = &devices_.insert_or_assign(name, std::move(device)).first->second;
}

void NodeCache::RemoveDevice(const std::string& name) {
  if (devices_.erase(name) > 0) by_wire_name_.erase(protocol::WireName(name));
}

const EdgeNode* NodeCache::Find(const std::string& name) const {
  const auto found = devices_.find(name);
  return found == devices_.end() ? nullptr : &found->second;
}

const EdgeNode* NodeCache::FindByWireName(std::string_view wire_name) const {
  const auto found = by_wire_name_.find(std::string(wire_name));
  return found == by_wire_name_.end() ? nullptr : found->second;
}

bool NodeCache::IsReplaced(const NodeStatus& node) const {
  const EdgeNode* device = node.key.empty() ? nullptr : Find(node.name);
  return device != nullptr && KeyTag(*device) != node.key;
}

std::vector<NodeStatus> NodeCache::Select(const Selection& selection) const {
  std::vector<NodeStatus> selected;
  if (const auto* names = std::get_if<std::vector<std::string>>(&selection)) {
    for (const std::string& name : *names) selected.push_back(Admit(name));
    return selected;
  }
  const auto& selector = std::get<Selector>(selection);
  for (const auto& [name, device] : devices_) {
    if (selector.Matches(LabelsOf(name))) selected.push_back(Admit(name));
  }
  for (const auto& [name, labels] : nodes_) {
    if (!devices_.contains(name) && labels.contains(api::kEdgeLabel) && selector.Matches(labels)) {
      selected.push_back(Admit(name));
    }
  }
  return selected;
}

NodeStatus NodeCache::Admit(const std::string& name) const {
  if (devices_.contains(name)) return {name, NodePhase::kPending, ReasonCode::kQueued};
  if (revoked_.contains(name)) return {name, NodePhase::kFailure, ReasonCode::kRevoked};
  const auto node = nodes_.find(name);
  if (node == nodes_.end()) return {name, NodePhase::kFailure, ReasonCode::kNotFound};
  return {name, NodePhase::kFailure,
          node->second.contains(api::kEdgeLabel) ? ReasonCode::kNotEnrolled : ReasonCode::kNotEdgeNode};
}

Labels NodeCache::LabelsOf(const std::string& name) const {
  const EdgeNode* device = Find(name);
  Labels labels = device != nullptr ? device->labels : Labels();
  if (const auto node = nodes_.find(name); node != nodes_.end()) {
    labels.insert(node->second.begin(), node->second.end());
  }
  return labels;
}

}  // namespace edgejobs::core
