#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/fleet/node.h"

namespace edgejobs::bench {

// One MQTT connection, and the nodes that use it. Each has its own subscriptions and presence. A connection
// has room for one last will, so nodes that share one have none.
class NodeConnection {
 public:
  // `tls` must have the rights to the topics of all of `nodes`.
  NodeConnection(Site& site, std::string client_id, const mqtt::TlsClient& tls,
                 const std::vector<NodeIdentity>& nodes);

 private:
  mqtt::ClientHandlers Handlers(bool shared);

  Site& site_;
  Client client_;
  std::map<std::string, Node, std::less<>> nodes_;  // By wire name.
};

}  // namespace edgejobs::bench
