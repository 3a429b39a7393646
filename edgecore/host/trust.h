#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/enroll/join_file.h"

namespace edgejobs::edgecore {

// The bridge's key and the node's client certificate: those of the join file, until the bridge replaces
// them. Replacements are kept in trust.yaml in the state folder, and count only for the join file that they
// grew from. Nothing here reads a clock.
class Trust {
 public:
  // A file that cannot be used is reported, and the join file counts.
  Trust(const JoinFile& join, const std::string& state_folder);

  // Who may command this node. The newest is last.
  const std::vector<PublicKey>& BridgeKeys() const { return bridge_keys_; }
  // Trusts `key` alone from now on. The caller has checked that a trusted key endorsed it.
  void Rotate(const PublicKey& key);

  // That of the latest attempt to connect. Empty if the node has none.
  const std::string& Certificate() const { return trying_renewed_ ? renewed_ : accepted_; }
  // Takes a certificate for the node's own key that outlasts those it has. The caller then reconnects.
  Result<> Renew(const std::string& certificate);

  // Call it before each attempt to connect. A renewed certificate and the one before it take turns until the
  // broker has accepted the renewed one, since a refusal cannot be told from an outage.
  const std::string& BeginAttempt();
  void OnConnected();

 private:
  Result<> Load();
  void Save();

  const std::string path_;
  const std::string key_pem_;
  const size_t attempts_per_turn_;
  // Digests of the join file's parts. They are apart so that a certificate pasted into the join file does
  // not bring back a retired key.
  const std::string keys_origin_;
  const std::string certificate_origin_;

  std::vector<PublicKey> bridge_keys_;
  std::string accepted_;
  std::string renewed_;  // Not yet accepted by the broker.
  bool trying_renewed_ = false;
  size_t attempts_ = 0;
  bool unsaved_ = false;
};

}  // namespace edgejobs::edgecore
