#include "broker-bridge/cli/node_labels.h"
#include "common/base/text.h"

namespace edgejobs::cli {

Result<LabelsByName> ListKubernetesNodeLabels(kube::BlockingClient& client, Duration timeout) {
  LabelsByName labels;
  const auto listed =
      client.ForEachItem(kube::List({"v1", "nodes"}).MetadataOnly().Within(timeout), [&](JsonView node) {
        labels.emplace(node["metadata"]["name"].String(), node["metadata"]["labels"].StringMembers());
      });
  if (!listed)
    return listed.error().In("cannot list the Kubernetes Nodes, whose labels a selector also matches");
  return labels;
}

api::Labels LabelsOf(const std::string& name, api::Labels own, const LabelsByName& kubernetes_nodes) {
  const auto node = kubernetes_nodes.find(name);
  if (node != kubernetes_nodes.end()) own.insert(node->second.begin(), node->second.end());
  return own;
}

api::Labels LabelsOf(JsonView edge_node, const LabelsByName& kubernetes_nodes) {
  const JsonView metadata = edge_node["metadata"];
  return LabelsOf(metadata["name"].String(), metadata["labels"].StringMembers(), kubernetes_nodes);
}

std::string JoinLabels(const api::Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : labels) pairs.push_back(fmt::format("{}={}", key, value));
  return Join(pairs, ",");
}

}  // namespace edgejobs::cli
