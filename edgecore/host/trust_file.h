#pragma once

#include <string>
#include <vector>

#include "common/enroll/join_file.h"
#include "edgecore/runner/events.h"

namespace edgejobs::edgecore {

// trust.yaml in the state directory: the bridge's key and the node's certificate, once the bridge has
// replaced those of the join file. Its content counts only for the join file that it was written for.
class TrustFile {
 public:
  // Reads it. If it cannot be used, that is logged, and the join file's key and certificate count.
  TrustFile(const JoinFile& join, const std::string& state_directory);

  // These three give what was read.
  const runner::TrustState& State() const { return state_; }
  const std::vector<PublicKey>& BridgeKeys() const { return state_.bridge_keys; }
  const std::string& Certificate() const { return state_.accepted.pem; }

  Result<> Save(const runner::TrustState& state) const;
  runner::CertificateInspected Inspect(const std::string& certificate_pem,
                                       const std::string& authority_pem = "") const;

 private:
  Result<> Load();

  const std::string path_;
  const std::string authorities_path_;  // 0.1.0 would refuse a trust.yaml with more keys.
  const std::string key_pem_;
  // Digests of the join file's parts. They are apart so that a certificate pasted into the join file does
  // not bring back a retired key.
  const std::string keys_origin_;
  const std::string certificate_origin_;
  runner::TrustState state_;
};

// Makes a copy of the join file's settings use it, and the CA that came with it.
void UseCertificate(const runner::ClientCertificate& certificate, mqtt::BrokerAccess& broker);

}  // namespace edgejobs::edgecore
