#include "broker-bridge/host/keyring.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/crypto/pem.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kReloadInterval = 2s;
constexpr Duration kExpiryNotice = 30 * 24h;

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

  if (fleet->broker.key_pem == bridge_.key) bridge_.certificate = fleet->broker.certificate_pem;
  WarnOfOwnExpiry();
  ReloadCa(fleet->issues_client_certificates);
  if (keys_.can_issue_certificates == ca_.has_value() &&
      std::ranges::equal(keys_.signing_keys, fleet->signing_keys, {}, &PrivateKey::Public,
                         &PrivateKey::Public)) {
    return;
  }
  keys_ = {fleet->signing_keys, ca_.has_value()};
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

void Keyring::WarnOfOwnExpiry() {
  const auto expiry = ExpiryOf(bridge_.certificate);
  const bool soon = expiry && *expiry < ReadClocks().wall + kExpiryNotice;
  WarnOnce(expiry_warning_, soon ? fmt::format("bridge.crt expires at {}; replace it, or run `kubectl "
                                               "edgejobs renew-certificates` if `init` made it",
                                               FormatTime(*expiry))
                                 : "");
}

}  // namespace edgejobs::bridge
