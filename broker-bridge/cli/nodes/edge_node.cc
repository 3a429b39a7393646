#include "broker-bridge/cli/nodes/edge_node.h"

#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

namespace edgejobs::cli {

Result<> CheckNodeArgument(std::string_view name) {
  return IsObjectName(name) ? Result<>() : Invalid("\"{}\" is not a node's name", name);
}

Result<Json> GetEdgeNode(kube::BlockingClient& client, std::string_view name) {
  auto node = client.Send(kube::Get(kube::EdgeNodes(), name));
  if (node || node.error().kind != ErrorKind::kNotFound) return node;
  return Fail(ErrorKind::kNotFound, "node {} is not enrolled; `kubectl edgejobs nodes` lists those that are",
              name);
}

}  // namespace edgejobs::cli
