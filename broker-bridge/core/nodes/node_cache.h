#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>

#include "broker-bridge/api/node_selection.h"
#include "broker-bridge/core/api_types.h"
#include "common/protocol/topics.h"

namespace edgejobs::core {

// Which nodes are enrolled, and which Kubernetes Nodes exist. EdgeNodeController keeps it current.
class NodeCache {
 public:
  // An enrolled node, as the Router knows it.
  struct Sender {
    const EdgeNode* node = nullptr;
    std::array<char, 32> presence_hash{};  // Of the last presence that was verified with this node's key.
  };

  void Enroll(EdgeNode node) {
    const std::string name = node.name;
    if (const EdgeNode* known = Find(name); known == nullptr || known->labels != node.labels)
      ++label_changes_;
    by_wire_name_[protocol::WireName(name)] = {
        &known_.enrolled.insert_or_assign(name, std::move(node)).first->second};
  }
  void Remove(const std::string& name) {
    ++label_changes_;
    if (known_.enrolled.erase(name) > 0) by_wire_name_.erase(protocol::WireName(name));
  }
  void NoteRevoked(const std::string& name) { known_.revoked.insert(name); }
  // It has no labels if it was deleted.
  void SetKubernetesNode(const std::string& name, std::optional<Labels> labels) {
    const auto before = known_.kubernetes_nodes.extract(name);
    if (!before || before.mapped() != labels) ++label_changes_;
    if (labels) known_.kubernetes_nodes.emplace(name, *std::move(labels));
  }

  const std::map<std::string, EdgeNode>& Enrolled() const { return known_.enrolled; }
  const api::KnownNodes& Known() const { return known_; }
  const EdgeNode* Find(const std::string& name) const { return known_.Find(name); }
  const EdgeNode* FindByWireName(std::string_view wire_name) const {
    const auto found = by_wire_name_.find(std::string(wire_name));
    return found == by_wire_name_.end() ? nullptr : found->second.node;
  }
  Sender* FindSender(std::string_view wire_name) {
    const auto found = by_wire_name_.find(std::string(wire_name));
    return found == by_wire_name_.end() ? nullptr : &found->second;
  }
  // Whether the node's success is that of an earlier device, or of the same one before it was reset.
  bool IsReplaced(const NodeStatus& node) const {
    const EdgeNode* enrolled = node.key.empty() ? nullptr : Find(node.name);
    return enrolled != nullptr && KeyTag(*enrolled) != node.key;
  }

  std::vector<NodeStatus> Select(const Selection& selection) const { return known_.Select(selection); }
  Labels LabelsOf(const std::string& name) const { return known_.LabelsOf(name); }
  // Nodes without the label form one group.
  std::string GroupOf(const std::string& name, const std::string& label_key) const {
    return label_key.empty() ? label_key : LabelsOf(name)[label_key];
  }
  // Rises whenever a selector may come to match other nodes.
  uint64_t LabelChanges() const { return label_changes_; }

 private:
  api::KnownNodes known_;
  uint64_t label_changes_ = 0;
  std::unordered_map<std::string, Sender> by_wire_name_;
};

}  // namespace edgejobs::core
