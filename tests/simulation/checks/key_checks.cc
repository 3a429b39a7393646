// The rules on keys: a revoked one counts for nothing, and a node's trust only moves forward.

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {

void Checks::OnRevocationSeen(const std::string& bridge, const std::string& name, bool exists) {
  revocations_seen_[bridge].erase(name);
  if (exists) revocations_seen_[bridge].insert(name);
}

void Checks::OnAccepted(const std::string& bridge, const std::string& node, const PublicKey& signer) {
  const std::set<std::string>& revoked = revocations_seen_[bridge];
  timeline_.Require(revoked.empty() || !revoked.contains(signer.Fingerprint()), Rule::kRevocation,
                    "{} listens to {}, though it has seen that its key is revoked", bridge, node);
}

void Checks::CheckNotRevoked(const std::string& bridge, const protocol::Message& order) {
  const std::set<std::string>& revoked = revocations_seen_[bridge];
  const bool gives_work = std::holds_alternative<protocol::Task>(order.body) ||
                          std::holds_alternative<protocol::GoAhead>(order.body);
  const auto key = keys_seen_.find({bridge, order.node});
  if (revoked.empty() || !gives_work || key == keys_seen_.end()) return;
  timeline_.Require(!revoked.contains(key->second.Fingerprint()), Rule::kRevocation,
                    "{} gives work to {}, though it has seen that its key is revoked", bridge, order.node);
}

void Checks::OnTrustChanged(const std::string& node, const PublicKey& before,
                            const std::vector<PublicKey>& after, size_t rotations) {
  bool is_next = false;
  for (size_t next = 1; next <= rotations; ++next) {
    if (before == BridgeKey(next - 1).Public()) is_next = after == std::vector{BridgeKey(next).Public()};
  }
  timeline_.Tally("node trusts a new key");
  timeline_.Require(is_next, Rule::kRotation, "{} changes its trust, but not to the fleet's next key alone",
                    node);
}

}  // namespace edgejobs::simulation
