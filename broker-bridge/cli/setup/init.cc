#include <pwd.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/setup/broker_credentials.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/cli/setup/key_files.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/mosquitto.h"
#include "common/base/files.h"
#include "common/mqtt/address.h"

namespace edgejobs::cli {
namespace {

// How a bridge in the cluster reaches the Helm chart's Mosquitto.
constexpr const char* kChartService = "edgejobs-broker";
constexpr int64_t kPortMax = 65535;

struct InitOptions {
  std::vector<std::string> brokers;
  std::vector<std::string> broker_names;
  int64_t observer_port = 0;
  std::string broker_data;
  std::string topic_prefix{protocol::kDefaultTopicPrefix};
  bool no_retain = false;
  std::string broker_ca;
  BrokerCredentialFlags credentials;
  std::string export_path;
  SecretFlags secret;
};

// The options, checked and with their files read.
struct FleetPlan {
  std::string dir;
  pki::FleetSettings settings;
  std::optional<pki::KeyPair> bridge_certificate;   // Set if it comes from another CA.
  std::vector<std::string> hosts;                   // For the broker's certificate.
  std::optional<pki::MosquittoSettings> mosquitto;  // Set if the broker can run on our files alone.
  bool has_plain_address = false;
};

struct NewFile {
  std::string name;
  std::string content;
  mode_t mode;
};

// A container may run as a user with no name. Mosquitto uses the name only when it starts as root.
std::string UserName() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_name : "root";
}

Result<> PlanBroker(const InitOptions& options, FleetPlan& plan) {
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
  if (!first.tls || !plan.settings.broker_ca.empty() || plan.bridge_certificate) {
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
                    .observer_port = options.observer_port,
                    .plugin = FindCompanion("edgejobs-mosquitto.so")};
  return {};
}

Result<FleetPlan> MakePlan(const InitOptions& options, const std::string& dir) {
  const auto topics = protocol::Topics::WithPrefix(options.topic_prefix);
  if (!topics) return Forward(topics);
  const auto credentials = options.credentials.Load();
  if (!credentials) return Forward(credentials);
  const bool names_file = !options.broker_ca.empty() && options.broker_ca != pki::kSystemCa;
  const auto ca = names_file ? ReadCertificates(options.broker_ca) : options.broker_ca;
  if (!ca) return Forward(ca);

  FleetPlan plan{.dir = AbsolutePath(dir),
                 .settings = {.addresses = options.brokers,
                              .topics = *topics,
                              .retain = !options.no_retain,
                              .username = credentials->username,
                              .password = credentials->password,
                              .broker_ca = *ca,
                              .issues_client_certificates = !credentials->certificate},
                 .bridge_certificate = credentials->certificate};
  if (auto planned = PlanBroker(options, plan); !planned) return Forward(planned);
  return plan;
}

// In the order in which to write them.
Result<std::vector<NewFile>> MakeFiles(const FleetPlan& plan) {
  const auto ca = pki::MakeCa();
  if (!ca) return Forward(ca);
  const std::vector<std::pair<std::string_view, Result<pki::KeyPair>>> pairs = {
      {pki::kCaPair, ca},
      {pki::kBrokerPair, pki::IssueServerCertificate(*ca, plan.hosts)},
      {pki::kObserverPair, pki::IssueClientCertificate(*ca, pki::kObserverIdentity)},
      {pki::kBridgePair, plan.bridge_certificate
                             ? *plan.bridge_certificate
                             : pki::IssueClientCertificate(*ca, protocol::kBridgeIdentity)},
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
  const auto revoked = pki::MakeRevocationList(*ca, {});
  if (!revoked) return Forward(revoked);
  add(pki::kRevocationListFile, *revoked, kPublicFile);
  add(pki::kSigningKeysFile, pki::FormatSigningKeys({PrivateKey::Generate()}), kPrivateFile);
  add(pki::kMosquittoAclFile, pki::FormatMosquittoAcl(plan.settings.topics), kPrivateFile);
  if (plan.mosquitto) {
    const auto config = pki::FormatMosquittoConfig(*plan.mosquitto);
    if (!config) return Forward(config);
    add(pki::kMosquittoConfigFile, *config, kPublicFile);
  }
  // Last, so that a directory which a crash left incomplete is not mistaken for a fleet.
  add(pki::kSettingsFile, pki::FormatSettings(plan.settings), kPrivateFile);
  return files;
}

// Turns a parser into a check of a flag.
template <auto kParse>
Result<> Parses(std::string_view text) {
  const auto parsed = kParse(text);
  if (!parsed) return Forward(parsed);
  return {};
}

Result<> CheckNoneExists(const std::string& dir, const std::vector<NewFile>& files) {
  const auto found =
      std::ranges::find_if(files, [&](const NewFile& file) { return Exists(dir + "/" + file.name); });
  if (found == files.end()) return {};
  return Fail(
      ErrorKind::kConflict,
      "{} already holds {}, and new keys would cut off every enrolled device. To change a setting, edit {}; "
      "to get its Secret, run `kubectl edgejobs export`; for a new fleet, give another --fleet-dir",
      dir, found->name, pki::kSettingsFile);
}

Result<> WriteAllOrNone(const std::string& dir, const std::vector<NewFile>& files) {
  std::vector<std::string> written;
  for (const NewFile& file : files) {
    const std::string path = dir + "/" + file.name;
    if (auto created = CreateFile(path, file.content, file.mode); !created) {
      for (const std::string& earlier : written) unlink(earlier.c_str());
      return created;
    }
    written.push_back(path);
  }
  return {};
}

Result<> CheckExportPath(const std::string& path) {
  if (path == "-" || path.ends_with('/') || Exists(path)) {
    return Invalid("--export must name a file that does not exist yet, and {} is not one", path);
  }
  return CheckWritable(DirectoryOf(path));
}

Result<> Export(const InitOptions& options, const std::string& dir) {
  const auto files = pki::ReadFiles(dir);
  const auto saved =
      files ? SaveSecret(options.export_path, *files, options.secret.Namespace()) : Forward(files);
  if (!saved)
    return saved.error().In(
        "the fleet was created, but its Secret was not written (`kubectl edgejobs export` writes it)");
  return {};
}

// A directory that is installed with the plugin, as a word for the shell.
std::string InstalledData(std::string_view name) {
  const std::string beside = fmt::format("{}/share/edgejobs/{}", DirectoryOf(OwnDirectory()), name);
  return Exists(beside) ? ShellWord(beside) : fmt::format("/usr/share/edgejobs/{}", name);
}

std::string StepsInCluster(const InitOptions& options) {
  return fmt::format(
      "{0} holds the same keys, as the Secret that the Helm chart reads.\n\n"
      "Next:\n"
      "  1. Apply it:           kubectl create namespace {1}; kubectl apply -f {0}\n"
      "  2. Install the chart:  helm install edgejobs {2} --namespace {1} "
      "--set image.repository=IMAGE\n",
      ShellWord(options.export_path), options.secret.Namespace(), InstalledData("chart"));
}

std::string StepsOnThisMachine(const FleetPlan& plan, const std::string& flag) {
  const std::string broker =
      plan.mosquitto ? "Start the broker:   mosquitto -c " +
                           ShellWord(fmt::format("{}/{}", plan.dir, pki::kMosquittoConfigFile))
                     : fmt::format("Give your broker the rules in {}/{}", plan.dir, pki::kMosquittoAclFile);
  return fmt::format(
      "To install the Helm chart, run `kubectl edgejobs export{1}` next.\n\n"
      "Without Helm:\n"
      "  1. {0}\n"
      "  2. Start the bridge:   kubectl apply -f {2}; edgejobs-bridge{1}\n",
      broker, flag, InstalledData("crds"));
}

void PrintNextSteps(const InitOptions& options, const FleetPlan& plan) {
  if (plan.has_plain_address) {
    fmt::print(stderr,
               "warning: mqtt:// and ws:// have no TLS, so anyone on the network can read tasks and the "
               "broker's password\n");
  }
  const std::string flag =
      plan.dir == AbsolutePath(pki::DefaultFleetDir()) ? "" : " --fleet-dir " + ShellWord(plan.dir);
  fmt::print(
      "Created a fleet in {}. Back up this directory, and keep it secret.\n"
      "{}  3. Enroll a device:    kubectl edgejobs enroll NAME --output NAME.join{}\n",
      plan.dir, options.export_path.empty() ? StepsOnThisMachine(plan, flag) : StepsInCluster(options), flag);
}

Result<> Init(const InitOptions& options, const SharedOptions& shared) {
  const auto plan = MakePlan(options, shared.fleet_dir);
  if (!plan) return Forward(plan);
  const auto files = MakeFiles(*plan);
  if (!files) return Forward(files);
  if (auto clear = CheckNoneExists(plan->dir, *files); !clear) return clear;
  const bool exports = !options.export_path.empty();
  if (auto clear = exports ? CheckExportPath(options.export_path) : Result<>(); !clear) return clear;
  if (!options.broker_data.empty()) {
    if (auto made = MakeDirectory(options.broker_data, kPrivateDirectory); !made) return made;
  }
  if (auto made = MakeDirectory(plan->dir, kPrivateDirectory); !made) return made;
  if (auto written = WriteAllOrNone(plan->dir, *files); !written) return written;
  if (auto exported = exports ? Export(options, plan->dir) : Result<>(); !exported) return exported;
  PrintNextSteps(options, *plan);
  return {};
}

}  // namespace

Command DeclareInit(CommandLine& program) {
  const auto options = std::make_shared<InitOptions>();
  CommandLine& line = program.Subcommand("init", "Create a fleet's keys, certificates and broker settings");
  line.Add("broker",
           "The address at which devices reach the broker: mqtts://HOST:PORT or wss://HOST:PORT; may be "
           "repeated",
           options->brokers)
      .ValueName("URL")
      .Required()
      .Check(Parses<mqtt::Address::Parse>);
  line.Add("export", "Also write the fleet as a Secret, for the Helm chart", options->export_path)
      .ValueName("FILE");
  options->secret.Declare(line);
  line.Add("broker-name", "Another DNS name or IP address for the broker's certificate",
           options->broker_names)
      .ValueName("HOST")
      .Check(pki::CheckHost);
  line.Add("observer-port", "An extra Mosquitto port on 127.0.0.1, for watching the MQTT traffic",
           options->observer_port, 1, kPortMax);
  line.Add("broker-data", "Where Mosquitto saves retained messages", options->broker_data).ValueName("DIR");
  line.Add("topic-prefix", "The prefix of every MQTT topic", options->topic_prefix)
      .Check(Parses<protocol::Topics::WithPrefix>);
  line.Add("no-retain", "Do not publish retained messages, for a broker that forbids them",
           options->no_retain);
  line.Add("broker-ca",
           "For an existing broker: the CA that issued its certificate, or \"system\" for the system's CAs",
           options->broker_ca)
      .ValueName("FILE");
  options->credentials.Declare(line, "The bridge's");
  return {line, [options](const SharedOptions& shared) { return Init(*options, shared); }};
}

}  // namespace edgejobs::cli
