#pragma once

#include <optional>
#include <string>

#include "broker-bridge/cli/setup/broker_credentials.h"
#include "broker-bridge/cli/setup/enroll_plan.h"
#include "broker-bridge/pki/fleet.h"

namespace edgejobs::cli {

// Makes the text of join files from the fleet folder.
class JoinMaker {
 public:
  // Fails if the fleet and `credentials` cannot serve all of `candidates`.
  static Result<JoinMaker> For(const std::vector<Candidate>& candidates, const std::string& fleet_dir,
                               const BrokerCredentialFlags& credentials, Duration certificate_lifetime);

  Result<std::string> Make(const Enrollment& enrollment) const;

  bool HoldsPassword() const { return !fleet_.broker.password.empty(); }

 private:
  pki::Fleet fleet_;                         // With the nodes' login in place of the bridge's.
  std::optional<pki::KeyPair> certificate_;  // From another authority.
  pki::KeyPair authority_;
  Duration certificate_lifetime_{};
};

}  // namespace edgejobs::cli
