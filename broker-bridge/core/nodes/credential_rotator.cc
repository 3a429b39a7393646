#include "broker-bridge/core/nodes/credential_rotator.h"

#include <algorithm>
#include <utility>

#include "common/crypto/pem.h"

namespace edgejobs::core {
namespace {

constexpr Duration kRoundGapMin = 1s;
// A node that is further behind reports how far it came, and gets the rest.
constexpr size_t kLinksPerRoundMax = 32;
// A node whose broker refuses the renewed certificate is sent another after this long.
constexpr Duration kRenewalGapMax = 1h;

}  // namespace

void CredentialRotator::OnKeys(const FleetKeys& keys) {
  const std::string newest_before = keys_.empty() ? "" : keys_.back().fingerprint;
  can_issue_certificates_ = keys.can_issue_certificates;
  ca_pem_ = keys.ca_pem;
  const bool has_new_ca = std::exchange(new_authority_, keys.new_authority) != keys.new_authority;
  keys_.clear();
  for (const PrivateKey& key : keys.signing_keys)
    keys_.push_back({std::make_shared<const PrivateKey>(key), key.Public().Fingerprint()});
  context_.outbox.SetSigner(keys_.back().key);
  if (newest_before.empty() || (newest_before == keys_.back().fingerprint && !has_new_ca)) return;

  if (newest_before != keys_.back().fingerprint)
    context_.Info("the signing key is now " + keys_.back().fingerprint);
  if (has_new_ca && !new_authority_.empty()) context_.Info("moving the nodes to the CA " + new_authority_);
  warned_of_unknown_key_ = false;
  for (auto& [name, node] : nodes_) {
    serve_at_.Set(name, node.quiet_until = context_.now.instant);
    if (has_new_ca) node.issue_again_at = {};
  }
  presence_.ForEachOnline([this](const std::string& node, const protocol::Presence& presence) {
    if (!nodes_.contains(node)) OnPresence(node, presence);
  });
  Advance();
}

void CredentialRotator::OnPresence(const std::string& node, const protocol::Presence& presence) {
  if (!presence.online || presence.credentials.signing_key.empty()) return;
  const bool is_current = presence.credentials.signing_key == keys_.back().fingerprint &&
                          !IsDueForRenewal(presence.credentials.certificate_expiry) &&
                          !MayHaveOldCa(node, presence.credentials.certificate_expiry);
  const auto found = nodes_.find(node);
  if (is_current && found == nodes_.end()) return;
  if (is_current &&
      context_.now.instant >= std::max(found->second.quiet_until, found->second.issue_again_at)) {
    nodes_.erase(found);
    return serve_at_.Clear(node);
  }
  Node& known = nodes_[node];
  known.credentials = presence.credentials;
  serve_at_.Set(node, known.quiet_until);
  // At once, so that if there is space the chain goes before what the engine answers under the newest key.
  Advance();
}

void CredentialRotator::Advance() {
  const Instant now = context_.now.instant;
  while (const auto name = context_.outbox.HasSpace() ? serve_at_.TakeDue(now) : std::nullopt) {
    if (context_.node_cache.Find(*name) == nullptr) {
      nodes_.erase(*name);
      continue;
    }
    Node& node = nodes_.at(*name);
    if (SendKeyChain(*name, node) || AskForCertificate(*name, node)) node.quiet_until = now + kRoundGapMin;
  }
}

// Each link names the next key, and is signed by the one before it.
bool CredentialRotator::SendKeyChain(const std::string& name, const Node& node) {
  const std::string& trusted = node.credentials.signing_key;
  const auto found = std::ranges::find(keys_.rbegin(), keys_.rend(), trusted, &SigningKey::fingerprint);
  if (found == keys_.rend()) {
    if (!std::exchange(warned_of_unknown_key_, true)) {
      context_.Warn(fmt::format(
          "node {} trusts the signing key {}, which signing-keys.yaml lacks, so it ignores this bridge; give "
          "the bridge the newest fleet directory. Other nodes with this problem are not logged",
          name, trusted));
    }
    return false;
  }
  const size_t first = keys_.rend() - found - 1;
  const size_t end = std::min(keys_.size() - 1, first + kLinksPerRoundMax);
  for (size_t link = first; link < end; ++link)
    context_.outbox.Enqueue({name, protocol::RotateKey{keys_[link + 1].key->Public()}}, keys_[link].key);
  return first < end;
}

bool CredentialRotator::IsDueForRenewal(std::optional<WallTime> expiry) const {
  return can_issue_certificates_ && expiry &&
         *expiry < context_.now.wall + context_.settings.certificate_lifetime / 3;
}

// What the status says of the CA is about the certificate whose expiry it has.
std::string CredentialRotator::KnownAuthority(const std::string& node, std::optional<WallTime> expiry) const {
  const EdgeNodeStatus& status = statuses_.Latest(node);
  return status.certificate_expiry == expiry ? status.authority : "";
}

bool CredentialRotator::MayHaveOldCa(const std::string& node, std::optional<WallTime> expiry) const {
  return !new_authority_.empty() && expiry && KnownAuthority(node, expiry) != new_authority_;
}

bool CredentialRotator::AskForCertificate(const std::string& name, Node& node) {
  const std::optional<WallTime> expiry = node.credentials.certificate_expiry;
  const bool may_issue = context_.now.instant >= node.issue_again_at;
  const bool asks = (IsDueForRenewal(expiry) && may_issue) ||
                    (MayHaveOldCa(name, expiry) && (may_issue || KnownAuthority(name, expiry).empty()));
  if (!asks || expiry == node.unrenewable) return false;
  if (node.nonce.empty()) node.nonce = context_.random.Id();
  context_.SendTo(name, protocol::ShowCertificate{node.nonce});
  return true;
}

bool CredentialRotator::OnCertificate(const std::string& node, const protocol::Certificate& shown) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end() || shown.nonce != found->second.nonce) return false;
  found->second.nonce.clear();
  const std::optional<WallTime> expiry = ExpiryOf(shown.pem);
  const std::string authority = new_authority_.empty() ? "" : AuthorityOf(shown.pem);
  if (EdgeNodeStatus status = statuses_.Latest(node);
      expiry && !authority.empty() && status.certificate_expiry == expiry) {
    status.authority = authority;
    statuses_.SetPresence(node, std::move(status));
  }
  if ((!IsDueForRenewal(expiry) && authority == new_authority_) ||
      context_.now.instant < found->second.issue_again_at)
    return true;

  const Duration lifetime = context_.settings.certificate_lifetime;
  found->second.issue_again_at = context_.now.instant + std::min(kRenewalGapMax, lifetime / 12);
  context_.Emit(IssueCertificate{node, shown.pem, lifetime});
  return true;
}

void CredentialRotator::OnIssued(const IssueCertificate& request, const Result<std::string>& pem) {
  const auto found = nodes_.find(request.node);
  if (found == nodes_.end() || context_.node_cache.Find(request.node) == nullptr) return;
  if (pem) {
    context_.Info(fmt::format("sent node {} a renewed certificate", request.node));
    return context_.SendTo(request.node, protocol::RenewCertificate{*pem, ca_pem_});
  }
  found->second.unrenewable = ExpiryOf(request.pem);
  if (std::exchange(warned_of_unrenewable_, true)) return;
  context_.Warn(
      fmt::format("the bridge cannot renew the certificate of node {}: {}; replace it before its EdgeNode's "
                  "status.certificateExpiry. Other nodes with this problem are not logged",
                  request.node, pem.error().message));
}

}  // namespace edgejobs::core
