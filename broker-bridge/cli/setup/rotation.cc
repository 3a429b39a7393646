#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/fleet.h"
#include "broker-bridge/pki/mosquitto.h"
#include "common/base/files.h"
#include "common/crypto/pem.h"

// rotate-key and renew-certificates, which replace credentials in the fleet directory and its Secret.
namespace edgejobs::cli {
namespace {

Result<PublicKey> AddKey(const std::string& dir, const std::string& path) {
  // Of two rotations at once, one would drop a key that devices may already trust.
  const Descriptor lock = LockFleet(dir);
  auto fleet = pki::LoadFleet(dir);
  if (!fleet) return Forward(fleet);
  const PublicKey key = fleet->signing_keys.emplace_back(PrivateKey::Generate()).Public();
  if (auto saved = ReplaceFile(path, pki::FormatSigningKeys(fleet->signing_keys), kPrivateFile); !saved) {
    return Forward(saved);
  }
  return key;
}

Result<> RotateKey(const SharedOptions& shared, const SecretFlags& secret) {
  const std::string path = fmt::format("{}/{}", shared.fleet_dir, pki::kSigningKeysFile);
  const auto key = AddKey(shared.fleet_dir, path);
  if (!key) return Forward(key);
  const SyncReport synced =
      TrySync(shared, secret,
              "If the bridge reads a Secret, run `kubectl edgejobs sync` before you enroll another device.");
  fmt::print(
      "The signing key is now {}. Back up {}{}.\n"
      "`kubectl get edgenodes -o wide` shows which key each node trusts.\n",
      key->Fingerprint(), path,
      synced.secret.empty() ? ", and copy it to any bridge that uses another copy of the fleet directory"
                            : fmt::format("; the Secret {} has it too", synced.secret));
  return {};
}

struct RenewOptions {
  Duration lifetime = pki::kCertificateLifetime;
  SecretFlags secret;
};

Result<> Renew(const RenewOptions& options, const SharedOptions& shared) {
  const std::string& dir = shared.fleet_dir;
  SyncOptions sync;
  // Another operator may have given the broker a new name, or the fleet a new CA.
  if (auto fetched = FetchSigningKeys(shared, options.secret); !fetched) return fetched;
  const auto ca = pki::LoadKeyPair(dir, pki::kCaPair);
  if (!ca) return ca.error().In("renewing needs the fleet's CA");
  for (const auto& [name, identity] : {std::pair{pki::kBridgePair, protocol::kBridgeIdentity},
                                       std::pair{pki::kBrokerPair, pki::kBrokerIdentity},
                                       std::pair{pki::kObserverPair, pki::kObserverIdentity}}) {
    const auto pair = pki::LoadKeyPair(dir, name);
    const auto renewed =
        pair ? pki::RenewCertificate(*ca, pair->certificate, identity, options.lifetime) : Forward(pair);
    if (!renewed) {
      fmt::print(stderr, "warning: {}.crt was not renewed: {}\n", name, renewed.error().message);
      continue;
    }
    if (auto saved = ReplaceFile(fmt::format("{}/{}.crt", dir, name), *renewed, kPublicFile); !saved)
      return saved;
    sync.ours.push_back(fmt::format("{}.crt", name));
    fmt::print("{}.crt now expires at {}\n", name, FormatTime(ExpiryOf(*renewed).value_or(WallTime())));
  }
  fmt::print("{} with the new broker.crt. The bridge and the devices need no restart.\n",
             SyncBrokerFiles(shared, options.secret, sync));
  return {};
}

}  // namespace

Command DeclareRotateKey(CommandLine& program) {
  const auto secret = std::make_shared<SecretFlags>();
  CommandLine& line = program.Subcommand(
      "rotate-key", "Replace the bridge's signing key; devices switch to the new key automatically");
  secret->Declare(line);
  return {line, [secret](const SharedOptions& shared) { return RotateKey(shared, *secret); }};
}

Command DeclareRenewCertificates(CommandLine& program) {
  const auto options = std::make_shared<RenewOptions>();
  CommandLine& line = program.Subcommand("renew-certificates",
                                         "Renew the certificates of the bridge, the broker and the observer");
  line.Add("certificate-lifetime", "How long each certificate is valid", options->lifetime,
           pki::kCertificateLifetimeMin, pki::kCaLifetime);
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Renew(*options, shared); }};
}

}  // namespace edgejobs::cli
