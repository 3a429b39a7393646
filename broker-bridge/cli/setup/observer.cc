#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/cli/setup/key_files.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/mosquitto.h"
#include "broker-bridge/pki/observers.h"
#include "broker-bridge/pki/secret.h"
#include "common/base/text.h"
#include "common/mqtt/address.h"

namespace edgejobs::cli {
namespace {

struct ObserverOptions {
  std::string name;
  std::string directory = ".";
  Duration certificate_lifetime = pki::kCertificateLifetime;
  SecretFlags secret;
};

Result<> CheckName(std::string_view name) {
  if (IsObjectName(name)) return {};
  return Invalid("an observer's name must consist of lower-case letters, digits, '-' and '.'");
}

Result<mqtt::Endpoint> EndpointOf(const pki::Fleet& fleet) {
  if (!fleet.issues_client_certificates || !fleet.broker.username.empty()) {
    return Invalid(
        "this fleet's broker manages its own credentials; create an account there that may only read {}/#",
        fleet.topics.Prefix());
  }
  for (const std::string& text : fleet.broker.addresses) {
    const auto address = mqtt::Address::Parse(text);
    if (address && address->tls && !address->websocket) return address->endpoint;
  }
  return Invalid("{} has no mqtts:// address, which mosquitto_sub needs to present a client certificate",
                 pki::kSettingsFile);
}

// A name keeps its seat, so that its credentials can be written again.
Result<int64_t> TakeSeat(const std::string& dir, const std::string& name) {
  const Descriptor lock = LockFleet(dir);
  const auto files = pki::ReadFiles(dir);
  auto observers = files ? pki::ObserversIn(*files) : Forward(files);
  if (!observers) return Forward(observers);
  const pki::Serials revoked = pki::RevokedIn(*files);
  if (revoked.contains(pki::SerialOfObserver(name))) {
    return Invalid("the observer {} is permanently revoked; choose another name", name);
  }
  if (observers->contains(name)) return observers->at(name);
  auto seat = pki::FreeSeat(*observers, revoked);
  if (!seat) return seat;
  observers->emplace(name, *seat);
  const std::string path = fmt::format("{}/{}", dir, pki::kObserversFile);
  if (auto saved = ReplaceFile(path, pki::FormatObservers(*observers), kPublicFile); !saved)
    return Forward(saved);
  return seat;
}

Result<> Observe(const ObserverOptions& options, const SharedOptions& shared) {
  const auto fleet = pki::LoadFleet(shared.fleet_dir);
  if (!fleet) return Forward(fleet);
  const auto endpoint = EndpointOf(*fleet);
  if (!endpoint) return Forward(endpoint);
  const auto ca = pki::LoadKeyPair(shared.fleet_dir, pki::kCaPair);
  if (!ca) return ca.error().In("an observer needs the fleet's CA");
  const std::string directory = AbsolutePath(options.directory);
  if (auto made = MakeDirectory(directory, kPrivateDirectory); !made) return made;
  if (auto writable = CheckWritable(directory); !writable) return writable;

  constexpr std::string_view kConsequence =
      "Another copy of the fleet directory may give the same identity to another observer.";
  const bool shared_by_secret =
      !TrySync(shared, options.secret, kConsequence, {.writes_secret = false}).secret.empty();
  const auto seat = TakeSeat(shared.fleet_dir, options.name);
  if (!seat) return Forward(seat);
  if (shared_by_secret) TrySync(shared, options.secret, kConsequence);
  const auto pair =
      pki::IssueClientCertificate(*ca, pki::ObserverIdentityOf(*seat), options.certificate_lifetime,
                                  {.serial = pki::SerialOfObserver(options.name)});
  if (!pair) return Forward(pair);

  const std::string stem = fmt::format("{}/observer-{}", directory, options.name);
  const std::string& trusted = fleet->broker.ca_pem;
  std::vector<PrivateFile> files = {{stem + ".crt", pair->certificate}, {stem + ".key", pair->key}};
  if (!trusted.empty()) files.push_back({stem + ".ca.crt", trusted});
  if (auto saved = ReplaceFiles(files); !saved) return saved;
  fmt::print(stderr,
             "Wrote the read-only credentials {}.*; `kubectl edgejobs revoke --observer {}` revokes them.\n",
             stem, options.name);
  fmt::print("mosquitto_sub -h {} -p {} {} --cert {} --key {} -v -t {}\n", ShellWord(endpoint->host),
             endpoint->port,
             trusted.empty() ? "--tls-use-os-certs" : "--cafile " + ShellWord(stem + ".ca.crt"),
             ShellWord(stem + ".crt"), ShellWord(stem + ".key"), ShellWord(fleet->topics.Prefix() + "/#"));
  return {};
}

}  // namespace

Command DeclareObserver(CommandLine& program) {
  const auto options = std::make_shared<ObserverOptions>();
  CommandLine& line =
      program.Subcommand("observer", "Create read-only credentials for watching the MQTT traffic");
  line.Details("Writes a certificate and its key, and prints a mosquitto_sub command that uses them.");
  line.Add("name", "The observer's name; observers that connect at the same time need different names",
           options->name)
      .Positional()
      .Required()
      .Check(CheckName);
  line.Add("output-dir", "Where to write the credentials", options->directory).ValueName("DIR");
  line.Add("certificate-lifetime", "How long each certificate is valid", options->certificate_lifetime,
           pki::kCertificateLifetimeMin, pki::kCaLifetime);
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Observe(*options, shared); }};
}

}  // namespace edgejobs::cli
