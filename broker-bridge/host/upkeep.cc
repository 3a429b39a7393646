#include "broker-bridge/host/upkeep.h"

#include <algorithm>

#include "broker-bridge/pki/certificates.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/crypto/pem.h"
#include "common/protocol/topics.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kRoundGapMin = 1s;
// A node that is further behind reports how far it came, and gets the rest.
constexpr int kLinksPerRoundMax = 32;
// A node whose broker refuses the renewed certificate is sent another after this long.
constexpr Duration kRenewalGapMax = 1h;

}  // namespace

Upkeep::Upkeep(EventLoop& loop, const Keyring& keyring, const core::NodeCache& enrolled,
               Duration certificate_lifetime, Send send)
    : keyring_(keyring),
      enrolled_(enrolled),
      certificate_lifetime_(certificate_lifetime),
      send_(std::move(send)),
      wake_(loop, [this] { ServeDue(); }) {}

void Upkeep::OnPresence(const std::string& node, const protocol::Presence& presence) {
  if (!presence.online || presence.credentials.signing_key.empty()) return;
  Node& known = nodes_[node];
  known.credentials = presence.credentials;
  serve_at_.Set(node, known.quiet_until);
  // At once, so that the chain goes before whatever the engine answers under the newest key.
  ServeDue();
}

void Upkeep::OnRotation() {
  warned_of_unknown_key_ = false;
  for (const auto& [name, node] : nodes_) serve_at_.Set(name, Instant());
  ServeDue();
}

void Upkeep::ServeDue() {
  const Instant now = ReadClocks().instant;
  while (const auto name = serve_at_.TakeDue(now)) {
    if (enrolled_.Find(*name) == nullptr) {
      nodes_.erase(*name);
      continue;
    }
    Node& node = nodes_.at(*name);
    if (SendChain(*name, node) || AskForCertificate(*name, node)) node.quiet_until = now + kRoundGapMin;
  }
  wake_.SetAt(serve_at_.Earliest());
}

bool Upkeep::SendChain(const std::string& name, const Node& node) {
  const std::vector<PrivateKey>& keys = keyring_.SigningKeys();
  const std::string& trusted = node.credentials.signing_key;
  auto key = std::find_if(keys.rbegin(), keys.rend(),
                          [&](const PrivateKey& ours) { return ours.Public().Fingerprint() == trusted; });
  if (key == keys.rend()) {
    if (!std::exchange(warned_of_unknown_key_, true)) {
      log::Warning(
          "node {} trusts the signing key {}, which {} lacks, so it ignores this bridge; give the bridge the "
          "newest fleet folder. Other such nodes are not logged",
          name, trusted, pki::kSigningKeysFile);
    }
    return false;
  }
  int links = 0;
  for (; key != keys.rbegin() && links < kLinksPerRoundMax; --key, ++links) {
    send_({name, protocol::RotateKey{std::prev(key)->Public()}}, *key);
  }
  return links > 0;
}

bool Upkeep::IsDue(std::optional<WallTime> expiry) const {
  return expiry && *expiry < ReadClocks().wall + certificate_lifetime_ / 3;
}

bool Upkeep::AskForCertificate(const std::string& name, Node& node) {
  const std::optional<WallTime> expiry = node.credentials.certificate_expiry;
  if (!keyring_.Authority() || !IsDue(expiry) || expiry == node.unrenewable ||
      ReadClocks().instant < node.ask_again_at) {
    return false;
  }
  if (node.nonce.empty()) node.nonce = fmt::format("{:016x}", RandomSeed());
  send_({name, protocol::ShowCertificate{node.nonce}}, keyring_.SigningKeys().back());
  return true;
}

bool Upkeep::OnCertificate(const std::string& node, const protocol::Certificate& shown) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end() || shown.nonce != found->second.nonce) return false;
  Node& known = found->second;
  known.nonce.clear();
  const std::optional<pki::KeyPair>& authority = keyring_.Authority();
  if (!authority || !IsDue(ExpiryOf(shown.pem))) return true;

  known.ask_again_at = ReadClocks().instant + std::min(kRenewalGapMax, certificate_lifetime_ / 12);
  const auto renewed =
      pki::RenewCertificate(*authority, shown.pem, protocol::WireName(node), certificate_lifetime_);
  if (renewed) {
    log::Info("sent node {} a renewed certificate", node);
    send_({node, protocol::RenewCertificate{*renewed}}, keyring_.SigningKeys().back());
    return true;
  }
  known.unrenewable = ExpiryOf(shown.pem);
  if (!std::exchange(warned_of_unrenewable_, true)) {
    log::Warning(
        "the bridge cannot renew the certificate of node {}: {}; replace it before its EdgeNode's "
        "status.certificateExpiry. Other such nodes are not logged",
        node, renewed.error().message);
  }
  return true;
}

}  // namespace edgejobs::bridge
