#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/nodes/node_cache.h"
#include "broker-bridge/core/schedule.h"
#include "broker-bridge/host/keyring.h"
#include "common/protocol/messages.h"

namespace edgejobs::bridge {

// Leads each node to the newest signing key, and renews its certificate. It goes by presence, which also
// makes it try again. A replayed presence costs a few messages that change nothing, at a bounded rate.
class Upkeep {
 public:
  using Send = std::function<void(const protocol::Message&, const PrivateKey& signer)>;

  Upkeep(EventLoop& loop, const Keyring& keyring, const core::NodeCache& enrolled,
         Duration certificate_lifetime, Send send);

  void OnPresence(const std::string& node, const protocol::Presence& presence);
  // False if nobody asked for it.
  bool OnCertificate(const std::string& node, const protocol::Certificate& shown);
  void OnRotation();

 private:
  struct Node {
    protocol::Credentials credentials;
    Instant quiet_until;
    std::string nonce;  // Of the unanswered request for its certificate.
    Instant ask_again_at;
    std::optional<WallTime> unrenewable;  // The expiry of a certificate that is not ours.
  };

  void ServeDue();
  // These two are true if they sent anything.
  bool SendChain(const std::string& name, const Node& node);
  bool AskForCertificate(const std::string& name, Node& node);
  bool IsDue(std::optional<WallTime> expiry) const;

  const Keyring& keyring_;
  const core::NodeCache& enrolled_;
  const Duration certificate_lifetime_;
  const Send send_;
  std::map<std::string, Node> nodes_;
  core::Schedule<std::string> serve_at_;
  bool warned_of_unknown_key_ = false;
  bool warned_of_unrenewable_ = false;
  Timer wake_;
};

}  // namespace edgejobs::bridge
