#include "broker-bridge/cli/jobs/selected_nodes.h"

#include <set>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {

Result<std::vector<api::NodeStatus>> SelectedNodes(kube::BlockingClient& client,
                                                   const api::Selection& selection, Duration patience) {
  const auto edge_nodes = client.ListAll(kube::List(kube::EdgeNodes()).Within(patience));
  if (!edge_nodes) return edge_nodes.error().In("cannot list the EdgeNodes");
  const auto nodes = client.ListAll(kube::List({"v1", "nodes"}).MetadataOnly().Within(patience));
  if (!nodes) return nodes.error().In("cannot list the Nodes");

  core::NodeCache cache;
  std::set<std::string> offline;
  for (const Json& edge_node : *edge_nodes) {
    auto device = api::ReadEdgeNode(edge_node);
    const bool revoked = edge_node["status"]["revoked"].Bool();
    if (device && revoked) cache.NoteRevoked(device->name);
    if (!device || revoked || edge_node["metadata"]["deletionTimestamp"].Exists()) continue;
    if (!api::ReadEdgeNodeStatus(edge_node).online) offline.insert(device->name);
    cache.SetDevice(*std::move(device));
  }
  for (const Json& node : *nodes) {
    cache.SetNode(node["metadata"]["name"].String(), node["metadata"]["labels"].StringMembers());
  }
  std::vector<api::NodeStatus> selected = cache.Select(selection);
  for (api::NodeStatus& node : selected) {
    if (offline.contains(node.name)) node.reason_code = api::ReasonCode::kOffline;
    if (const api::EdgeNode* device = cache.Find(node.name)) node.key = KeyTag(*device);
  }
  return selected;
}

}  // namespace edgejobs::cli
