#include "broker-bridge/host/keyring.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/crypto/pem.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kReloadInterval = 2s;
constexpr Duration kExpiryNotice = 30 * 24h;

// An empty `trouble` means that it is over.
void WarnOnce(std::string& logged, std::string trouble) {
  if (!trouble.empty() && trouble != logged) log::Warning("{}", trouble);
  logged = std::move(trouble);
}

}  // namespace

Keyring::Keyring(EventLoop& loop, std::string fleet_dir, const pki::Fleet& fleet,
                 std::function<void()> on_rotation)
    : fleet_dir_(std::move(fleet_dir)),
      signing_keys_(fleet.signing_keys),
      bridge_{fleet.broker.certificate_pem, fleet.broker.key_pem},
      reload_(loop, [this, on_rotation = std::move(on_rotation)] {
        if (Reload()) on_rotation();
      }) {
  Reload();
}

bool Keyring::Reload() {
  reload_.SetAfter(kReloadInterval);
  const auto fleet = pki::LoadFleet(fleet_dir_);
  WarnOnce(folder_trouble_, fleet ? "" : "keeping the keys read earlier: " + fleet.error().message);
  if (!fleet) return false;
  if (fleet->broker.key_pem == bridge_.key) bridge_.certificate = fleet->broker.certificate_pem;
  CheckOwnExpiry();
  ReloadAuthority(fleet->issues_client_certificates);

  const PublicKey newest = fleet->signing_keys.back().Public();
  const bool rotated = newest != signing_keys_.back().Public();
  signing_keys_ = fleet->signing_keys;
  if (rotated) log::Info("the signing key is now {}", newest.Fingerprint());
  return rotated;
}

void Keyring::ReloadAuthority(bool issues_client_certificates) {
  const auto authority = issues_client_certificates ? pki::LoadKeyPair(fleet_dir_, pki::kAuthorityPair)
                                                    : Invalid("they come from another authority");
  authority_ = authority ? std::optional(*authority) : std::nullopt;
  WarnOnce(authority_trouble_,
           authority ? ""
                     : fmt::format("the bridge cannot renew the nodes' certificates: {}; replace each before "
                                   "its EdgeNode's status.certificateExpiry",
                                   authority.error().message));
}

void Keyring::CheckOwnExpiry() {
  const auto expiry = ExpiryOf(bridge_.certificate);
  const bool soon = expiry && *expiry < ReadClocks().wall + kExpiryNotice;
  WarnOnce(expiry_trouble_, soon
                                ? fmt::format("bridge.crt is good only until {}; replace it, or run `kubectl "
                                              "edgejobs renew-certificates` if `init` made it",
                                              FormatTime(*expiry))
                                : "");
}

}  // namespace edgejobs::bridge
