#include "broker-bridge/cli/jobs/selected_nodes.h"

#include <set>

#include "broker-bridge/jobs/collections.h"

namespace edgejobs::cli {

Result<std::vector<rollout::NodeStatus>> SelectedNodes(kube::BlockingClient& client,
                                                       const rollout::Selection& selection,
                                                       Duration patience) {
  const auto edge_nodes = client.ListAll(kube::List(jobs::EdgeNodes()).Within(patience));
  if (!edge_nodes) return edge_nodes.error().In("cannot list the EdgeNodes");
  const auto nodes = client.ListAll(kube::List({"v1", "nodes"}).MetadataOnly().Within(patience));
  if (!nodes) return nodes.error().In("cannot list the Nodes");

  rollout::Roster roster;
  std::set<std::string> offline;
  for (const Json& edge_node : *edge_nodes) {
    auto device = jobs::ReadDevice(edge_node);
    const bool revoked = edge_node["status"]["revoked"].Bool();
    if (device && revoked) roster.NoteRevoked(device->name);
    if (!device || revoked || edge_node["metadata"]["deletionTimestamp"].Exists()) continue;
    if (!jobs::ReadDeviceStatus(edge_node).online) offline.insert(device->name);
    roster.SetDevice(*std::move(device));
  }
  for (const Json& node : *nodes) {
    roster.SetNode(node["metadata"]["name"].String(), node["metadata"]["labels"].StringMembers());
  }
  std::vector<rollout::NodeStatus> selected = roster.Select(selection);
  for (rollout::NodeStatus& node : selected) {
    if (offline.contains(node.name)) node.cause = rollout::Cause::kOffline;
    if (const rollout::Device* device = roster.Find(node.name)) node.key = KeyTag(*device);
  }
  return selected;
}

}  // namespace edgejobs::cli
