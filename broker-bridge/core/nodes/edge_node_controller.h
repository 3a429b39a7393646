#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/nodes/edge_node_status_writer.h"
#include "broker-bridge/core/nodes/presence_tracker.h"

namespace edgejobs::core {

// Decides which nodes are enrolled: each that has an EdgeNode with a valid key that no Revocation names. It
// keeps the node cache to that, and `status.revoked` true on the EdgeNodes whose key is revoked.
class EdgeNodeController {
 public:
  // The node was enrolled, replaced, or removed; or else only its labels or its time zone changed.
  using OnChanged = std::function<void(const std::string& node, bool connection_changed)>;

  EdgeNodeController(Context& context, EdgeNodeStatusWriter& statuses, PresenceTracker& presence,
                     OnChanged on_changed)
      : context_(context), statuses_(statuses), presence_(presence), on_changed_(std::move(on_changed)) {}

  // From the watches.
  void OnEdgeNode(api::EdgeNodeSnapshot snapshot);
  void OnEdgeNodeDeleted(const std::string& name);
  void OnRevocation(const api::Revocation& revocation);
  void OnRevocationDeleted(const std::string& name);
  void OnKubernetesNode(const std::string& name, std::optional<Labels> labels);

  // Acts on the Revocations that have changed. Call it before anything relies on the cache. It looks at every
  // node, so it runs once for all that came together.
  void ApplyRevocations();
  // A broker that has just connected is told of all Revocations, and later of each new one.
  void OnBrokerUp();

  bool IsRevoked(const PublicKey& key) const { return revoked_keys_.contains(key.ToText()); }

 private:
  void Admit(EdgeNode node);
  void Refuse(const std::string& name, const PublicKey& key);
  void Remove(const std::string& name);

  Context& context_;
  EdgeNodeStatusWriter& statuses_;
  PresenceTracker& presence_;
  const OnChanged on_changed_;
  std::map<std::string, api::Revocation> revocations_;
  std::vector<api::Revocation> untold_;
  std::multiset<std::string> revoked_keys_;
  std::map<std::string, PublicKey> refused_;  // By node.
  bool revocations_changed_ = false;
};

}  // namespace edgejobs::core
