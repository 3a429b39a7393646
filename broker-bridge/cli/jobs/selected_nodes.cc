#include "broker-bridge/cli/jobs/selected_nodes.h"

#include <set>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/node_selection.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {

Result<std::vector<api::NodeStatus>> SelectedNodes(kube::BlockingClient& client,
                                                   const api::Selection& selection, Duration timeout) {
  const auto edge_nodes = client.ListAll(kube::List(kube::EdgeNodes()).Within(timeout));
  if (!edge_nodes) return edge_nodes.error().In("cannot list the EdgeNodes");
  const auto nodes = client.ListAll(kube::List({"v1", "nodes"}).MetadataOnly().Within(timeout));
  if (!nodes) return nodes.error().In("cannot list the Nodes");

  api::KnownNodes known;
  std::set<std::string> offline;
  for (const Json& edge_node : *edge_nodes) {
    const api::EdgeNodeSnapshot snapshot = api::ReadEdgeNodeSnapshot(edge_node);
    if (snapshot.node && snapshot.status.revoked) known.revoked.insert(snapshot.name);
    if (!snapshot.node || snapshot.status.revoked || snapshot.deleting) continue;
    if (!snapshot.status.online) offline.insert(snapshot.name);
    known.enrolled.emplace(snapshot.name, *snapshot.node);
  }
  for (const Json& node : *nodes) {
    known.kubernetes_nodes.emplace(node["metadata"]["name"].String(),
                                   node["metadata"]["labels"].StringMembers());
  }
  std::vector<api::NodeStatus> selected = known.Select(selection);
  for (api::NodeStatus& node : selected) {
    if (offline.contains(node.name)) node.reason_code = api::ReasonCode::kOffline;
    if (const api::EdgeNode* enrolled = known.Find(node.name)) node.key = KeyTag(*enrolled);
  }
  return selected;
}

}  // namespace edgejobs::cli
