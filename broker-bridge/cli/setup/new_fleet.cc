#include "broker-bridge/cli/setup/new_fleet.h"

#include <pwd.h>
#include <unistd.h>

#include "broker-bridge/cli/setup/shell_word.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/revocation_list.h"
#include "common/base/files.h"
#include "common/mqtt/address.h"

namespace edgejobs::cli {
namespace {

// How a bridge in the cluster reaches the Helm chart's Mosquitto.
constexpr const char* kChartService = "edgejobs-broker";

// A container may run as a user with no name. Mosquitto heeds the name only when it starts as root.
std::string UserName() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_name : "root";
}

Result<> PlanBroker(const FleetOptions& options, FleetPlan& plan) {
  std::vector<mqtt::Address> addresses;
  for (const std::string& text : options.brokers) {
    const auto address = mqtt::Address::Parse(text);
    if (!address) return Forward(address);
    addresses.push_back(*address);
    plan.hosts.push_back(address->endpoint.host);
    if (!address->tls) plan.has_plain_address = true;
  }
  plan.hosts.insert(plan.hosts.end(), options.broker_names.begin(), options.broker_names.end());
  // Observers, and a bridge on the broker's machine, come over loopback.
  plan.hosts.insert(plan.hosts.end(), {"localhost", "127.0.0.1", kChartService});

  const mqtt::Address& first = addresses.front();
  if (!first.tls || !plan.settings.authority.empty() || plan.bridge_certificate) {
    if (options.observer_port == 0 && options.broker_data.empty()) return {};
    return Invalid(
        "--observer-port and --broker-data go into mosquitto.conf, which is written only for an mqtts:// or "
        "wss:// broker without --broker-ca and --client-cert");
  }
  if (options.observer_port == first.endpoint.port)
    return Invalid("--observer-port must not be the broker's port");
  plan.mosquitto = {.fleet_dir = plan.dir,
                    .data_dir = options.broker_data.empty() ? "" : AbsolutePath(options.broker_data),
                    .user = UserName(),
                    .host = first.endpoint.host,
                    .port = first.endpoint.port,
                    .websockets = first.websocket,
                    .observer_port = options.observer_port};
  return {};
}

}  // namespace

Result<FleetPlan> MakePlan(const FleetOptions& options, const std::string& dir) {
  const auto topics = protocol::Topics::WithPrefix(options.topic_prefix);
  if (!topics) return Forward(topics);
  const auto credentials = options.credentials.Load();
  if (!credentials) return Forward(credentials);
  const bool names_file =
      !options.broker_authority.empty() && options.broker_authority != pki::kSystemAuthority;
  const auto authority = names_file ? ReadCertificates(options.broker_authority) : options.broker_authority;
  if (!authority) return Forward(authority);

  FleetPlan plan{.dir = AbsolutePath(dir),
                 .settings = {.addresses = options.brokers,
                              .topics = *topics,
                              .retain = !options.no_retain,
                              .username = credentials->username,
                              .password = credentials->password,
                              .authority = *authority,
                              .issues_client_certificates = !credentials->certificate},
                 .bridge_certificate = credentials->certificate};
  if (auto planned = PlanBroker(options, plan); !planned) return Forward(planned);
  return plan;
}

Result<std::vector<NewFile>> MakeFiles(const FleetPlan& plan) {
  const auto authority = pki::MakeAuthority();
  if (!authority) return Forward(authority);
  const std::vector<std::pair<std::string_view, Result<pki::KeyPair>>> pairs = {
      {pki::kAuthorityPair, authority},
      {pki::kBrokerPair, pki::IssueServerCertificate(*authority, plan.hosts)},
      {pki::kObserverPair, pki::IssueClientCertificate(*authority, pki::kObserverIdentity)},
      {pki::kBridgePair, plan.bridge_certificate
                             ? *plan.bridge_certificate
                             : pki::IssueClientCertificate(*authority, protocol::kBridgeIdentity)},
  };

  std::vector<NewFile> files;
  const auto add = [&](std::string_view name, std::string content, mode_t mode) {
    files.push_back({std::string(name), std::move(content), mode});
  };
  for (const auto& [name, pair] : pairs) {
    if (!pair) return Forward(pair);
    add(fmt::format("{}.key", name), pair->key, kPrivateFile);
    add(fmt::format("{}.crt", name), pair->certificate, kPublicFile);
  }
  const auto revoked = pki::MakeRevocationList(*authority, {});
  if (!revoked) return Forward(revoked);
  add(pki::kRevocationListFile, *revoked, kPublicFile);
  add(pki::kSigningKeysFile, pki::FormatSigningKeys({PrivateKey::Generate()}), kPrivateFile);
  add(pki::kMosquittoAclFile, pki::FormatMosquittoAcl(plan.settings.topics), kPrivateFile);
  if (plan.mosquitto) {
    const auto config = pki::FormatMosquittoConfig(*plan.mosquitto);
    if (!config) return Forward(config);
    add(pki::kMosquittoConfigFile, *config, kPublicFile);
  }
  // Last, so that a folder which a crash left half made is not taken for a fleet.
  add(pki::kSettingsFile, pki::FormatSettings(plan.settings), kPrivateFile);
  return files;
}

}  // namespace edgejobs::cli
