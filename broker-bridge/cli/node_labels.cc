#include "broker-bridge/cli/node_labels.h"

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

api::Labels LabelsOf(JsonView edge_node, const LabelsByName& kubernetes_nodes) {
  api::Labels labels = edge_node["metadata"]["labels"].StringMembers();
  const auto node = kubernetes_nodes.find(edge_node["metadata"]["name"].String());
  if (node != kubernetes_nodes.end()) labels.insert(node->second.begin(), node->second.end());
  return labels;
}

}  // namespace edgejobs::cli
