#include "broker-bridge/cli/jobs/selected_nodes.h"

#include <set>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/node_selection.h"
#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {

Result<std::vector<api::NodeStatus>> SelectedNodes(
    kube::BlockingClient& client, const api::Selection& selection, Duration timeout,
    const std::function<void(const api::EdgeNodeSnapshot&)>& on_enrolled) {
  api::KnownNodes known;
  std::set<std::string> offline;
  const auto listed =
      client.ForEachItem(kube::List(kube::EdgeNodes()).Within(timeout), [&](JsonView edge_node) {
        const api::EdgeNodeSnapshot snapshot = api::ReadEdgeNodeSnapshot(edge_node);
        if (snapshot.node && snapshot.status.revoked) known.revoked.insert(snapshot.name);
        if (!snapshot.node || snapshot.status.revoked || snapshot.deleting) return;
        if (!snapshot.status.online) offline.insert(snapshot.name);
        known.enrolled.emplace(snapshot.name, *snapshot.node);
        if (on_enrolled) on_enrolled(snapshot);
      });
  if (!listed) return listed.error().In("cannot list the EdgeNodes");
  auto kubernetes_nodes = ListKubernetesNodeLabels(client, timeout);
  if (!kubernetes_nodes) return Forward(kubernetes_nodes);
  known.kubernetes_nodes = *std::move(kubernetes_nodes);

  std::vector<api::NodeStatus> selected = known.Select(selection);
  for (api::NodeStatus& node : selected) {
    if (offline.contains(node.name)) node.reason_code = api::ReasonCode::kOffline;
    if (const api::EdgeNode* enrolled = known.Find(node.name)) node.key = KeyTag(*enrolled);
  }
  return selected;
}

}  // namespace edgejobs::cli
