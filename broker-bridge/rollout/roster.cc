#include "broker-bridge/rollout/roster.h"

#include <algorithm>

#include "common/protocol/topics.h"

namespace edgejobs::rollout {

void Roster::SetDevice(Device device) {
  const std::string name = device.name;
  by_wire_name_[protocol::WireName(name)] = &devices_.insert_or_assign(name, std::move(device)).first->second;
}

void Roster::RemoveDevice(const std::string& name) {
  if (devices_.erase(name) > 0) by_wire_name_.erase(protocol::WireName(name));
}

const Device* Roster::Find(const std::string& name) const {
  const auto found = devices_.find(name);
  return found == devices_.end() ? nullptr : &found->second;
}

const Device* Roster::FindByWireName(std::string_view wire_name) const {
  const auto found = by_wire_name_.find(std::string(wire_name));
  return found == by_wire_name_.end() ? nullptr : found->second;
}

bool Roster::IsReplaced(const NodeStatus& node) const {
  const Device* device = node.key.empty() ? nullptr : Find(node.name);
  return device != nullptr && KeyTag(*device) != node.key;
}

std::vector<NodeStatus> Roster::Select(const Selection& selection) const {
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
    if (!devices_.contains(name) && labels.contains(kEdgeLabel) && selector.Matches(labels)) {
      selected.push_back(Admit(name));
    }
  }
  return selected;
}

NodeStatus Roster::Admit(const std::string& name) const {
  if (devices_.contains(name)) return {name, NodePhase::kPending, Cause::kQueued};
  if (revoked_.contains(name)) return {name, NodePhase::kFailure, Cause::kRevoked};
  const auto node = nodes_.find(name);
  if (node == nodes_.end()) return {name, NodePhase::kFailure, Cause::kNotFound};
  return {name, NodePhase::kFailure,
          node->second.contains(kEdgeLabel) ? Cause::kNotEnrolled : Cause::kNotEdgeNode};
}

Labels Roster::LabelsOf(const std::string& name) const {
  const Device* device = Find(name);
  Labels labels = device != nullptr ? device->labels : Labels();
  if (const auto node = nodes_.find(name); node != nodes_.end()) {
    labels.insert(node->second.begin(), node->second.end());
  }
  return labels;
}

}  // namespace edgejobs::rollout
