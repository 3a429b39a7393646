#include "broker-bridge/cli/nodes/node_scope.h"

#include <set>

#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"
#include "common/enroll/device_keys.h"

namespace edgejobs::cli {

void NodeScope::Declare(CommandLine& line) {
  line.Add("names", "The nodes to show (default: all)", names_)
      .ValueName("NODE")
      .Positional()
      .Check(CheckNodeName);
  line.Add("selector", "Show only the nodes that match this label selector", selector_)
      .Short('l')
      .ValueName("SELECTOR")
      .Check([](std::string_view text) { return WithoutValue(api::ParseSelector(text)); });
}

Result<std::vector<std::string>> NodeScope::Visit(
    const SharedOptions& shared, WallTime now, const std::function<void(const EdgeNodeView&)>& visit) const {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  const auto kubernetes_nodes = selector_.empty() ? LabelsByName() : ListKubernetesNodeLabels(client);
  if (!kubernetes_nodes) return Forward(kubernetes_nodes);
  const api::Selector selector = api::ParseSelector(selector_).value();
  const auto visit_if_selected = [&](JsonView edge_node) {
    if (selector.Matches(LabelsOf(edge_node, *kubernetes_nodes))) visit(ViewOfEdgeNode(edge_node, now));
  };

  std::vector<std::string> not_enrolled;
  if (names_.empty()) {
    const auto listed = client.ForEachItem(kube::List(kube::EdgeNodes()), visit_if_selected);
    if (!listed) return Forward(listed);
  }
  for (const std::string& name : std::set(names_.begin(), names_.end())) {
    const auto edge_node = GetEdgeNode(client, name);
    if (!edge_node && !IsNotFound(edge_node)) return Forward(edge_node);
    edge_node ? visit_if_selected(*edge_node) : not_enrolled.push_back(name);
  }
  return not_enrolled;
}

Result<> CheckAllEnrolled(const std::vector<std::string>& not_enrolled) {
  if (not_enrolled.empty()) return {};
  return Fail(ErrorKind::kNotFound, "not enrolled: {}", Join(not_enrolled, ", "));
}

}  // namespace edgejobs::cli
