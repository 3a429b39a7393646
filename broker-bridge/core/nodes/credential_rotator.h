#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/nodes/presence_tracker.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// What of the fleet directory the engine needs. It may change under a running bridge.
struct FleetKeys {
  std::vector<PrivateKey> signing_keys;  // At least one; the newest is last.
  bool can_issue_certificates = false;
  std::string ca_pem;         // The newest CA, if the broker's certificate is from it too.
  std::string new_authority;  // While the CA is being replaced: the new one, as AuthorityOf gives it.
};

// Leads each node to the newest signing key, and renews its certificate when that is old or from the old CA.
// It goes by presence, which also makes it try again. A replayed presence costs a few messages that change
// nothing, at a bounded rate.
class CredentialRotator {
 public:
  CredentialRotator(Context& context, const PresenceTracker& presence, EdgeNodeStatusWriter& statuses)
      : context_(context), presence_(presence), statuses_(statuses) {}

  void OnKeys(const FleetKeys& keys);
  void OnPresence(const std::string& node, const protocol::Presence& presence);
  // False if nobody asked for it.
  bool OnCertificate(const std::string& node, const protocol::Certificate& shown);
  void OnIssued(const IssueCertificate& request, const Result<std::string>& pem);

  void Advance();
  Instant NextWake() const { return context_.outbox.HasSpace() ? serve_at_.Earliest() : kNever; }

 private:
  struct SigningKey {
    std::shared_ptr<const PrivateKey> key;
    std::string fingerprint;
  };
  struct Node {
    protocol::Credentials credentials;
    Instant quiet_until;
    std::string nonce;  // Of the unanswered request for its certificate.
    Instant issue_again_at;
    std::optional<WallTime> unrenewable;  // The expiry of a certificate that is not from our CA.
  };

  // These two are true if they sent anything.
  bool SendKeyChain(const std::string& name, const Node& node);
  bool AskForCertificate(const std::string& name, Node& node);
  bool IsDueForRenewal(std::optional<WallTime> expiry) const;
  // Empty if the node's status does not say.
  std::string KnownAuthority(const std::string& node, std::optional<WallTime> expiry) const;
  bool MayHaveOldCa(const std::string& node, std::optional<WallTime> expiry) const;

  Context& context_;
  const PresenceTracker& presence_;
  EdgeNodeStatusWriter& statuses_;
  std::vector<SigningKey> keys_;
  std::string ca_pem_;
  std::string new_authority_;
  bool can_issue_certificates_ = false;
  std::map<std::string, Node> nodes_;  // Only those that are behind, or were just now.
  Schedule<std::string> serve_at_;
  bool warned_of_unknown_key_ = false;
  bool warned_of_unrenewable_ = false;
};

}  // namespace edgejobs::core
