#pragma once

#include <functional>
#include <string>
#include <vector>

#include "broker-bridge/core/nodes/credential_rotator.h"
#include "broker-bridge/pki/certificates.h"
#include "common/async/event_loop.h"

namespace edgejobs::bridge {

// Watches the parts of the fleet directory that may change under a running bridge. It reads them again every
// two seconds, and keeps what it has while the directory cannot be read.
class Keyring {
 public:
  // `on_keys` is called from the constructor, and whenever they change.
  Keyring(EventLoop& loop, std::string fleet_dir, const pki::Fleet& fleet,
          std::function<void(const core::FleetKeys&)> on_keys);

  // As it was last read.
  const pki::Fleet& Fleet() const { return fleet_; }
  const std::string& BridgeCertificate() const { return bridge_.certificate; }
  // Or why the bridge cannot renew certificates.
  const Result<pki::KeyPair>& Ca() const { return ca_; }
  Result<std::string> IssueJoinFile(const core::IssueJoinFile& issue) const;

 private:
  void Reload();
  void ReloadCa(bool issues_client_certificates);
  void WarnOfOwnExpiry();

  const std::string fleet_dir_;
  const std::function<void(const core::FleetKeys&)> on_keys_;
  core::FleetKeys keys_;
  pki::Fleet fleet_;
  pki::KeyPair bridge_;
  std::optional<pki::Issuer> issuer_;
  Result<pki::KeyPair> ca_ = Invalid("the fleet directory cannot be read");
  // What was last logged on each subject, so that it is said once.
  std::string directory_warning_;
  std::string ca_warning_;
  std::string expiry_warning_;
  Timer reload_;
};

}  // namespace edgejobs::bridge
