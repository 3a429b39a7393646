#pragma once

#include "edgecore/runner/context.h"
#include "edgecore/runner/events.h"

namespace edgejobs::runner {

// Decides which bridge keys may command the node, and which client certificate it connects with. A change
// holds even if it cannot be saved, since a node with a broken disk must still hear the bridge, if only to
// say so.
class Trust {
 public:
  Trust(Context& context, TrustState state, size_t broker_address_count);

  const std::vector<PublicKey>& BridgeKeys() const { return state_.bridge_keys; }
  // That of the latest attempt to connect.
  const ClientCertificate& Certificate() const { return trying_renewed_ ? state_.renewed : state_.accepted; }
  // What the node's presence says of both.
  protocol::Credentials Summary() const;

  // Attempts alternate between a renewed certificate and the one before it, until the broker has accepted the
  // renewed one. That is because a refusal cannot be told from an outage.
  void BeginAttempt();
  void On(Connected);

  void On(const protocol::RotateKey& rotation);
  void On(const protocol::ShowCertificate& request);
  // Takes the certificate if it is for the node's own key, and outlasts those that the node has.
  void On(const CertificateInspected& inspected);
  void On(const TrustSaved& saved);

 private:
  Context& context_;
  const size_t attempts_per_certificate_;
  TrustState state_;
  size_t attempts_ = 0;  // Since the last connection or renewal.
  bool trying_renewed_ = false;
  bool unsaved_ = false;
};

}  // namespace edgejobs::runner
