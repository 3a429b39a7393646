#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/setup/enrollment_records.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/cli/views/phrases.h"
#include "broker-bridge/pki/succession.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"
#include "common/mqtt/address.h"

// set-broker and rotate-ca, which move a fleet to another name of its broker and to another CA.
namespace edgejobs::cli {
namespace {

struct BrokerOptions {
  std::vector<std::string> addresses;
  std::vector<std::string> new_names;
  std::vector<std::string> retired_names;
  SecretFlags secret;
};

struct CaOptions {
  bool retire = false;
  bool force = false;
  SecretFlags secret;
};

// Changes the directory with what all operators have done so far, and then the Secret.
Result<> ChangeFleet(
    const SharedOptions& shared, const SecretFlags& secret,
    const std::function<Result<pki::FileChanges>(const pki::FleetSettings&, pki::Files)>& decide) {
  const std::string& dir = shared.fleet_dir;
  if (auto fetched = FetchSigningKeys(shared, secret); !fetched) return fetched;
  SyncOptions sync;
  std::vector<std::string> changed;
  {
    const Descriptor lock = LockFleet(dir);
    const auto settings = pki::LoadSettings(dir);
    const auto files = settings ? pki::ReadFiles(dir) : Forward(settings);
    const auto changes = files ? decide(*settings, *files) : Forward(files);
    if (!changes) return Forward(changes);
    for (const auto& [name, content] : *changes) {
      if (auto saved = SaveFleetFile(dir, name, content); !saved) return saved;
      changed.push_back(name);
      if (name == pki::kSettingsFile) sync.ours.push_back(name);
    }
  }
  const std::string advice = SyncBrokerFiles(shared, secret, sync);
  if (changed.empty()) return {};
  fmt::print("{} has a new {}. Back it up.\n", dir, Join(changed, ", "));
  fmt::print("{}{} with these files.\n", advice, sync.ours.empty() ? "" : " and bridge");
  return {};
}

Result<std::vector<std::string>> HostsAfter(const BrokerOptions& options, const pki::FleetSettings& settings,
                                            std::vector<std::string> hosts) {
  std::vector<std::string> needed = options.new_names;
  for (const std::string& text : settings.addresses) {
    const auto address = mqtt::Address::Parse(text);
    if (!address) return Forward(address);
    needed.push_back(address->endpoint.host);
  }
  for (const std::string& name : options.retired_names) {
    if (std::ranges::count(needed, ToLower(name), ToLower) > 0)
      return Invalid("the fleet's addresses or --broker-name still have {}; give the new addresses too",
                     name);
    if (std::erase(hosts, ToLower(name)) == 0)
      return Invalid("the broker's certificate does not name {}; it names {}", name, Join(hosts, ", "));
  }
  hosts.insert(hosts.end(), needed.begin(), needed.end());
  return hosts;
}

Result<pki::FileChanges> MoveBroker(const BrokerOptions& options, const std::string& dir,
                                    pki::FleetSettings settings) {
  pki::FileChanges changes;
  if (mqtt::AllUseTls(settings.addresses) && !mqtt::AllUseTls(options.addresses))
    return Invalid("the fleet's addresses use TLS, so these must too: begin each with mqtts:// or wss://");
  if (!options.addresses.empty()) settings.addresses = options.addresses;
  if (settings.broker_ca.empty()) {
    const auto ca = pki::LoadKeyPair(dir, pki::kCaPair);
    const auto broker = ca ? pki::LoadKeyPair(dir, pki::kBrokerPair) : ca;
    const auto hosts =
        broker ? HostsAfter(options, settings, pki::HostsOf(broker->certificate)) : Forward(broker);
    const auto renewed = hosts ? pki::RenewCertificate(*ca, broker->certificate, pki::kBrokerIdentity,
                                                       pki::kCertificateLifetime, *hosts)
                               : Forward(hosts);
    if (!renewed) return Forward(renewed);
    fmt::print("The broker's certificate names {}.\n", Join(pki::HostsOf(*renewed), ", "));
    changes.emplace_back("broker.crt", *renewed);
  } else if (!options.new_names.empty() || !options.retired_names.empty()) {
    return Invalid("the broker's certificate comes from another CA, so change its names there");
  }
  if (!options.addresses.empty()) changes.emplace_back(pki::kSettingsFile, pki::FormatSettings(settings));
  return changes;
}

// The nodes and the tokens that a broker without the old CA would shut out.
Result<> CheckAllHaveMoved(const SharedOptions& shared, const std::string& authority) {
  const auto access = kube::LoadAccess(shared.cluster);
  const auto records = access ? ReadEnrollmentRecords(*access) : Forward(access);
  const auto tokens = records ? ReadTokens(*access) : Forward(records);
  if (!tokens) return Forward(tokens);
  std::vector<std::string> behind;
  for (const auto& [name, node] : records->nodes) {
    if (node.authority != authority && node.key && !records->IsRevoked(*node.key)) behind.push_back(name);
  }
  for (const api::Token& token : *tokens) {
    if (token.spec.authority != authority && !token.spec.HasExpired(ReadClocks().wall))
      behind.push_back("the token " + token.name);
  }
  if (behind.empty()) return {};
  return Fail(ErrorKind::kUnavailable,
              "not yet on the CA {}: {}. Wait until each node has been online, and replace each token; or "
              "revoke them, or give --force to shut them out",
              authority, FirstNames(behind, behind.size()));
}

Result<pki::FileChanges> MoveCa(const CaOptions& options, const SharedOptions& shared,
                                const pki::FleetSettings& settings, pki::Files files) {
  if (!settings.issues_client_certificates)
    return Invalid("this fleet's client certificates come from another CA");
  if (!options.retire) return pki::AddSuccessor(std::move(files), settings.broker_ca.empty());
  if (SplitPem(files["ca.key"]).size() < 2) {
    fmt::print("The fleet has no old CA. `kubectl edgejobs rotate-ca` begins a change.\n");
    return pki::FileChanges();
  }
  if (settings.broker_ca.empty() && AuthorityOf(files["broker.crt"]) != AuthorityOf(files["ca.crt"]))
    return Invalid(
        "broker.crt is still from the old CA; run `kubectl edgejobs rotate-ca` again, and restart the "
        "broker");
  const bool checks = !options.force && SplitPem(files["ca.crt"]).size() > 1;
  if (auto moved = checks ? CheckAllHaveMoved(shared, AuthorityOf(files["ca.crt"])) : Result<>(); !moved)
    return Forward(moved);
  return pki::RetirePredecessor(std::move(files));
}

}  // namespace

Command DeclareSetBroker(CommandLine& program) {
  const auto options = std::make_shared<BrokerOptions>();
  CommandLine& line =
      program.Subcommand("set-broker", "Change the broker's addresses, and the names in its certificate");
  line.Details(
      "New join files and tokens get these addresses. A device that is enrolled moves when a job or a plan "
      "sets its `broker`.");
  line.Add("address", "All addresses at which devices are to reach the broker", options->addresses)
      .ValueName("URL")
      .Positional()
      .Check([](std::string_view text) { return WithoutValue(mqtt::Address::Parse(text)); });
  line.Add("broker-name", "Another DNS name or IP address for the certificate", options->new_names)
      .ValueName("HOST")
      .Check(pki::CheckHost);
  line.Add("retire-name", "One to take out of it; a device that still uses it is shut out",
           options->retired_names)
      .ValueName("HOST");
  options->secret.Declare(line);
  line.CheckTogether([options] {
    return options->addresses.empty() && options->new_names.empty() && options->retired_names.empty()
               ? Invalid("give an address, --broker-name or --retire-name")
               : Result<>();
  });
  return {line, [options](const SharedOptions& shared) {
            return ChangeFleet(shared, options->secret,
                               [&](const pki::FleetSettings& settings, const pki::Files& /*files*/) {
                                 return MoveBroker(*options, shared.fleet_dir, settings);
                               });
          }};
}

Command DeclareRotateCa(CommandLine& program) {
  const auto options = std::make_shared<CaOptions>();
  CommandLine& line =
      program.Subcommand("rotate-ca", "Replace the fleet's CA; devices move to the new one automatically");
  line.Add("retire", "End the change: drop the old CA, if every node and token has the new one",
           options->retire);
  line.Add("force", "With --retire: shut out those that do not", options->force);
  options->secret.Declare(line);
  line.CheckTogether([options] {
    return options->force && !options->retire ? Invalid("--force needs --retire") : Result<>();
  });
  return {line, [options](const SharedOptions& shared) {
            auto changed = ChangeFleet(shared, options->secret,
                                       std::bind_front(MoveCa, std::cref(*options), std::cref(shared)));
            if (!changed || options->retire) return changed;
            fmt::print(
                "The nodes are moving to the CA {}, as `kubectl get edgenodes -o wide` shows. Once all have "
                "it, run `kubectl edgejobs rotate-ca --retire`.\n",
                AuthorityOf(ReadFile(shared.fleet_dir + "/ca.crt").value_or("")));
            return changed;
          }};
}

}  // namespace edgejobs::cli
