#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/spec.h"

namespace edgejobs::api {

// The cluster's nodes, and which of them a job's spec selects. The plugin predicts by this what the bridge
// will do.
struct KnownNodes {
  std::map<std::string, EdgeNode> enrolled;
  std::map<std::string, Labels> kubernetes_nodes;
  std::set<std::string> revoked;  // While such a name is not enrolled, jobs give this as the reason.

  const EdgeNode* Find(const std::string& name) const;
  // The EdgeNode's labels, and those of the Kubernetes Node that it does not set itself.
  Labels LabelsOf(const std::string& name) const;
  // The nodes of a new run: Pending if they are enrolled, else Failure with the reason.
  std::vector<NodeStatus> Select(const Selection& selection) const;
};

}  // namespace edgejobs::api
