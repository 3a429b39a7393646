#include <memory>

#include "broker-bridge/cli/setup/commands.h"
#include "broker-bridge/cli/setup/fleet_sync.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/mosquitto.h"
#include "common/base/files.h"
#include "common/crypto/pem.h"

namespace edgejobs::cli {
namespace {

struct RenewOptions {
  Duration lifetime = pki::kCertificateLifetime;
  SecretFlags secret;
};

Result<> Renew(const RenewOptions& options, const SharedOptions& shared) {
  const std::string& dir = shared.fleet_dir;
  SyncOptions sync;
  const auto authority = pki::LoadKeyPair(dir, pki::kAuthorityPair);
  if (!authority) return authority.error().In("renewing needs the certificate authority");
  for (const auto& [name, identity] : {std::pair{pki::kBridgePair, protocol::kBridgeIdentity},
                                       std::pair{pki::kBrokerPair, pki::kBrokerIdentity},
                                       std::pair{pki::kObserverPair, pki::kObserverIdentity}}) {
    const auto pair = pki::LoadKeyPair(dir, name);
    const auto renewed =
        pair ? pki::RenewCertificate(*authority, pair->certificate, identity, options.lifetime)
             : Forward(pair);
    if (!renewed) {
      fmt::print(stderr, "warning: {}.crt stays as it is: {}\n", name, renewed.error().message);
      continue;
    }
    if (auto saved = ReplaceFile(fmt::format("{}/{}.crt", dir, name), *renewed, kPublicFile); !saved)
      return saved;
    sync.ours.push_back(fmt::format("{}.crt", name));
    fmt::print("{}.crt now expires at {}\n", name, FormatTime(ExpiryOf(*renewed).value_or(WallTime())));
  }
  const Synced synced =
      TrySync(shared, options.secret, "If the fleet has a Secret, run `kubectl edgejobs sync`.", sync);
  if (!synced.secret.empty()) {
    fmt::print("The Secret {} has them too, and the chart's broker takes them up by itself.\n",
               synced.secret);
  }
  fmt::print("Restart {} broker with the new broker.crt. The bridge and the devices need no restart.\n",
             synced.secret.empty() ? "the" : "any other");
  return {};
}

}  // namespace

Command DeclareRenewCertificates(CommandLine& program) {
  const auto options = std::make_shared<RenewOptions>();
  CommandLine& line = program.Subcommand("renew-certificates",
                                         "Renew the certificates of the bridge, the broker and the observer");
  line.Add("certificate-lifetime", "How long they last", options->lifetime, pki::kCertificateLifetimeMin,
           pki::kAuthorityLifetime);
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Renew(*options, shared); }};
}

}  // namespace edgejobs::cli
