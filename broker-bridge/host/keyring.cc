#include "broker-bridge/host/keyring.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/crypto/pem.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kReloadInterval = 2s;

// An empty `warning` means that its cause is gone.
void WarnOnce(std::string& logged, std::string warning) {
  if (!warning.empty() && warning != logged) log::Warning("{}", warning);
  logged = std::move(warning);
}

}  // namespace

Keyring::Keyring(EventLoop& loop, std::string fleet_dir, const pki::Fleet& fleet,
                 std::function<void(const core::FleetKeys&)> on_keys)
    : fleet_dir_(std::move(fleet_dir)),
      on_keys_(std::move(on_keys)),
      keys_{fleet.signing_keys},
      fleet_(fleet),
      bridge_{fleet.broker.certificate_pem, fleet.broker.key_pem},
      reload_(loop, [this] { Reload(); }) {
  on_keys_(keys_);
  Reload();
}

void Keyring::Reload() {
  reload_.SetAfter(kReloadInterval);
  const auto fleet = pki::LoadFleet(fleet_dir_);
  WarnOnce(directory_warning_, fleet ? "" : "keeping the keys read earlier: " + fleet.error().message);
  if (!fleet) return;

  fleet_ = *fleet;
  if (fleet->broker.key_pem == bridge_.key) bridge_.certificate = fleet->broker.certificate_pem;
  WarnOfOwnExpiry();
  ReloadCa(fleet->issues_client_certificates);
  const std::vector<std::string> cas = SplitPem(ca_ ? ca_->certificate : "");
  core::FleetKeys keys{fleet->signing_keys, ca_.has_value(),
                       fleet->certifies_broker && ca_ ? cas.front() : "",
                       cas.size() > 1 ? AuthorityOf(cas.front()) : ""};
  if (keys_.can_issue_certificates == keys.can_issue_certificates && keys_.ca_pem == keys.ca_pem &&
      keys_.new_authority == keys.new_authority &&
      std::ranges::equal(keys_.signing_keys, fleet->signing_keys, {}, &PrivateKey::Public,
                         &PrivateKey::Public)) {
    return;
  }
  keys_ = std::move(keys);
  issuer_.reset();
  if (const auto issuer = ca_ ? pki::Issuer::For(*ca_) : Forward(ca_)) issuer_ = *issuer;
  on_keys_(keys_);
}

void Keyring::ReloadCa(bool issues_client_certificates) {
  ca_ = issues_client_certificates ? pki::LoadKeyPair(fleet_dir_, pki::kCaPair)
                                   : Invalid("they come from another CA");
  WarnOnce(ca_warning_,
           ca_ ? ""
               : fmt::format("the bridge cannot renew the nodes' certificates: {}; replace each before "
                             "its EdgeNode's status.certificateExpiry",
                             ca_.error().message));
}

Result<std::string> Keyring::IssueJoinFile(const core::IssueJoinFile& issue) const {
  if (!issuer_) return Invalid("it lacks the fleet's ca.key");
  const PublicKey& key = issue.request.key;
  const auto pair = issuer_->IssueClient(protocol::WireName(issue.node), issue.lifetime,
                                         {pki::SerialOfNode(key), issue.request.tls_key});
  if (!pair) return Forward(pair);
  return FormatJoinDocument(pki::JoinFor(fleet_, issue.node, key, pair->certificate));
}

void Keyring::WarnOfOwnExpiry() {
  const auto expiry = ExpiryOf(bridge_.certificate);
  const bool soon = expiry && *expiry < ReadClocks().wall + kExpiryNotice;
  WarnOnce(expiry_warning_, soon ? fmt::format("bridge.crt expires at {}; replace it, or run `kubectl "
                                               "edgejobs renew-certificates` if `init` made it",
                                               FormatTime(*expiry))
                                 : "");
}

}  // namespace edgejobs::bridge
