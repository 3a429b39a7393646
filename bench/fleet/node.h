#pragma once

#include <string>
#include <vector>

#include "bench/fleet/client.h"
#include "bench/fleet/device.h"
#include "common/crypto/keys.h"
#include "common/protocol/topics.h"

namespace edgejobs::bench {

// What the nodes of one process share.
struct Site {
  ConnectionPool& pool;
  protocol::Topics topics;
  std::vector<PublicKey> bridge_keys;
  Behaviour behaviour;
  std::string echo_job;                  // A pre-pull whose tasks are answered as in echo.h.
  std::vector<std::string> echo_bodies;  // Made from the first such task, and sent by every node.
  int64_t connected = 0;
};

// What a node has been enrolled with.
struct NodeIdentity {
  std::string name;
  PrivateKey key = PrivateKey::Generate();
};

// A simulated device, with the production codec between it and a client. The client must outlive it.
class Node {
 public:
  Node(Site& site, const NodeIdentity& identity, Client& client);

  // Must come before each runner::Connected. Gives that connection's last will.
  mqtt::Publication BeginConnection() { return ToPublication(device_.BeginConnection()); }
  void OnMessage(const mqtt::Publication& publication);
  void Handle(runner::Event event);

 private:
  void Echo(const mqtt::Publication& task);
  mqtt::Publication ToPublication(protocol::Body body) const;

  Site& site_;
  const std::string name_;
  const PrivateKey key_;
  const std::string echo_topic_;
  Device device_;
  Timer wake_;
  Client& client_;
};

}  // namespace edgejobs::bench
