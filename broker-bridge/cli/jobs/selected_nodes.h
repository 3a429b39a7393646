#pragma once

#include <functional>
#include <vector>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/status.h"
#include "broker-bridge/kube/client.h"

namespace edgejobs::cli {

// The nodes that a run would have if it began now, by the bridge's own rules: Pending, and Offline if their
// EdgeNode says so, or Failure with the reason. `timeout` is for each request. `on_enrolled` sees each node
// that is enrolled, whether or not it is selected.
Result<std::vector<api::NodeStatus>> SelectedNodes(
    kube::BlockingClient& client, const api::Selection& selection, Duration timeout = 30s,
    const std::function<void(const api::EdgeNodeSnapshot&)>& on_enrolled = {});

}  // namespace edgejobs::cli
