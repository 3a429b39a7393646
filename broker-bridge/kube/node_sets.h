#pragma once

#include <functional>

#include "broker-bridge/api/node_set.h"
#include "broker-bridge/kube/client.h"

namespace edgejobs::kube {

// Both read the NodeSets one after another, so that only one is parsed at a time.
Result<api::NodeSetContents> ReadNodeSets(BlockingClient& client, const std::vector<std::string>& names);
void ReadNodeSets(Client& client, std::vector<std::string> names,
                  std::function<void(Result<api::NodeSetContents>)> on_read);

}  // namespace edgejobs::kube
