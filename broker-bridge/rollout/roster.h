#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker-bridge/rollout/status.h"
#include "common/crypto.h"

namespace edgejobs::rollout {

inline constexpr std::string_view kEdgeLabel = "node-role.kubernetes.io/edge";

// An enrolled device.
struct Device {
  std::string name;
  PublicKey key;
  Labels labels;
};

// The start of the device's key, which is enough to tell it from its replacement.
inline std::string KeyTag(const Device& device) { return device.key.ToText().substr(0, kKeyTagBytes); }

// Which devices are enrolled, and which Kubernetes Nodes exist.
class Roster {
 public:
  void SetDevice(Device device);
  void RemoveDevice(const std::string& name);
  // While the name is not enrolled, jobs give this as the reason.
  void NoteRevoked(const std::string& name) { revoked_.insert(name); }
  void SetNode(const std::string& name, Labels labels) { nodes_[name] = std::move(labels); }
  void RemoveNode(const std::string& name) { nodes_.erase(name); }

  const Device* Find(const std::string& name) const;
  const Device* FindByWireName(std::string_view wire_name) const;

  // Whether the node's success is that of an earlier device, or of the same one before it was reset.
  bool IsReplaced(const NodeStatus& node) const;

  // The nodes of a new run: Pending if they are enrolled, else Failure with the cause.
  std::vector<NodeStatus> Select(const Selection& selection) const;

  // The EdgeNode's labels, and those of the Node that it does not set itself.
  Labels LabelsOf(const std::string& name) const;

 private:
  NodeStatus Admit(const std::string& name) const;

  std::map<std::string, Device> devices_;
  std::unordered_map<std::string, const Device*> by_wire_name_;
  std::map<std::string, Labels> nodes_;
  std::set<std::string> revoked_;
};

}  // namespace edgejobs::rollout
