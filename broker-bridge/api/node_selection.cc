#include "broker-bridge/api/node_selection.h"

namespace edgejobs::api {
namespace {

NodeStatus FirstStatusOf(const KnownNodes& known, const std::string& name) {
  if (known.enrolled.contains(name)) return {name, NodePhase::kPending, ReasonCode::kQueued};
  if (known.revoked.contains(name)) return {name, NodePhase::kFailure, ReasonCode::kRevoked};
  const auto node = known.kubernetes_nodes.find(name);
  if (node == known.kubernetes_nodes.end()) return {name, NodePhase::kFailure, ReasonCode::kNotFound};
  return {name, NodePhase::kFailure,
          node->second.contains(kEdgeLabel) ? ReasonCode::kNotEnrolled : ReasonCode::kNotEdgeNode};
}

}  // namespace

const EdgeNode* KnownNodes::Find(const std::string& name) const {
  const auto found = enrolled.find(name);
  return found == enrolled.end() ? nullptr : &found->second;
}

Labels KnownNodes::LabelsOf(const std::string& name) const {
  const EdgeNode* edge_node = Find(name);
  Labels labels = edge_node != nullptr ? edge_node->labels : Labels();
  if (const auto node = kubernetes_nodes.find(name); node != kubernetes_nodes.end())
    labels.insert(node->second.begin(), node->second.end());
  return labels;
}

std::vector<NodeStatus> KnownNodes::Select(const Selection& selection) const {
  std::vector<NodeStatus> selected;
  if (const auto* names = std::get_if<std::vector<std::string>>(&selection)) {
    for (const std::string& name : *names) selected.push_back(FirstStatusOf(*this, name));
    return selected;
  }
  const auto& selector = std::get<Selector>(selection);
  std::vector<const std::string*> names;
  for (const auto& [name, edge_node] : enrolled) {
    if (kubernetes_nodes.contains(name) ? selector.Matches(LabelsOf(name))
                                        : selector.Matches(edge_node.labels))
      names.push_back(&name);
  }
  for (const auto& [name, labels] : kubernetes_nodes) {
    if (!enrolled.contains(name) && labels.contains(kEdgeLabel) && selector.Matches(labels))
      names.push_back(&name);
  }
  selected.reserve(names.size());
  for (const std::string* name : names) selected.push_back(FirstStatusOf(*this, *name));
  return selected;
}

}  // namespace edgejobs::api
