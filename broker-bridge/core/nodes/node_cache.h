#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker-bridge/core/api_types.h"
#include "common/crypto/keys.h"

namespace edgejobs::core {

// Which devices are enrolled, and which Kubernetes Nodes exist.
class NodeCache {
 public:
  void SetDevice(EdgeNode device);
  void RemoveDevice(const std::string& name);
  // While the name is not enrolled, jobs give this as the reason.
  void NoteRevoked(const std::string& name) { revoked_.insert(name); }
  void SetNode(const std::string& name, Labels labels) { nodes_[name] = std::move(labels); }
  void RemoveNode(const std::string& name) { nodes_.erase(name); }

  const EdgeNode* Find(const std::string& name) const;
  const EdgeNode* FindByWireName(std::string_view wire_name) const;

  // Whether the node's success is that of an earlier device, or of the same one before it was reset.
  bool IsReplaced(const NodeStatus& node) const;

  // The nodes of a new run: Pending if they are enrolled, else Failure with the cause.
  std::vector<NodeStatus> Select(const Selection& selection) const;

  // The EdgeNode's labels, and those of the Node that it does not set itself.
  Labels LabelsOf(const std::string& name) const;

 private:
  NodeStatus Admit(const std::string& name) const;

  std::map<std::string, EdgeNode> devices_;
  std::unordered_map<std::string, const EdgeNode*> by_wire_name_;
  std::map<std::string, Labels> nodes_;
  std::set<std::string> revoked_;
};

}  // namespace edgejobs::core
