#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/pki/fleet.h"
#include "common/async/event_loop.h"

namespace edgejobs::bridge {

// The parts of the fleet folder that may change under a running bridge. It reads them again every two
// seconds, and keeps what it has while the folder cannot be read.
class Keyring {
 public:
  // `on_rotation` is called when the newest signing key has changed, but never from the constructor.
  Keyring(EventLoop& loop, std::string fleet_dir, const pki::Fleet& fleet, std::function<void()> on_rotation);

  // At least one; the newest is last.
  const std::vector<PrivateKey>& SigningKeys() const { return signing_keys_; }
  const std::string& BridgeCertificate() const { return bridge_.certificate; }
  // Unset if the bridge cannot renew certificates.
  const std::optional<pki::KeyPair>& Authority() const { return authority_; }

 private:
  // True if the newest signing key has changed.
  bool Reload();
  void ReloadAuthority(bool issues_client_certificates);
  void CheckOwnExpiry();

  const std::string fleet_dir_;
  std::vector<PrivateKey> signing_keys_;
  pki::KeyPair bridge_;
  std::optional<pki::KeyPair> authority_;

  // What was last logged on each subject, so that it is said once.
  std::string folder_trouble_;
  std::string authority_trouble_;
  std::string expiry_trouble_;
  Timer reload_;
};

}  // namespace edgejobs::bridge
