#pragma once

#include <map>
#include <string>

#include "broker-bridge/api/selector.h"
#include "broker-bridge/kube/client.h"

namespace edgejobs::cli {

using LabelsByName = std::map<std::string, api::Labels>;

// `timeout` is for each request.
Result<LabelsByName> ListKubernetesNodeLabels(kube::BlockingClient& client, Duration timeout = 30s);

// The labels that a selector sees: the EdgeNode's, and those of the Kubernetes Node of the same name.
api::Labels LabelsOf(const std::string& name, api::Labels own, const LabelsByName& kubernetes_nodes);
api::Labels LabelsOf(JsonView edge_node, const LabelsByName& kubernetes_nodes);

// "a=1,b=2".
std::string JoinLabels(const api::Labels& labels);

}  // namespace edgejobs::cli
