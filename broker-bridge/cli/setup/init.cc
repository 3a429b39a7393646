#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "broker-bridge/cli/setup/commands.h"
#include "broker-bridge/cli/setup/new_files.h"
#include "broker-bridge/cli/setup/new_fleet.h"
#include "broker-bridge/cli/setup/secret_file.h"
#include "broker-bridge/cli/setup/shell_word.h"
#include "broker-bridge/pki/certificates.h"
#include "common/base/files.h"
#include "common/mqtt/address.h"

namespace edgejobs::cli {
namespace {

constexpr int64_t kPortMax = 65535;

struct InitOptions : FleetOptions {
  std::string export_path;
  SecretFlags secret;
};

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
      "{} already holds {}, and new keys would cut off every enrolled device. To change a setting, edit "
      "{}; for its Secret, run `kubectl edgejobs export`; for a new fleet, give another --fleet-dir",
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
    return Invalid("--export must name a new file, and {} does not", path);
  }
  return CheckWritable(FolderOf(path));
}

Result<> Export(const InitOptions& options, const std::string& dir) {
  const auto files = pki::ReadFiles(dir);
  const auto saved =
      files ? SaveSecret(options.export_path, *files, options.secret.Namespace()) : Forward(files);
  if (!saved)
    return saved.error().In("the fleet is made, but `kubectl edgejobs export` must write its Secret");
  return {};
}

// A directory that is installed with the plugin, as a word for the shell.
std::string InstalledData(std::string_view name) {
  std::error_code error;
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  const std::string beside = prefix / "share/edgejobs" / name;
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
    fmt::print(
        stderr,
        "warning: mqtt:// and ws:// have no TLS, so the network can read tasks and the broker's password\n");
  }
  const std::string flag =
      plan.dir == AbsolutePath(pki::DefaultFleetDir()) ? "" : " --fleet-dir " + ShellWord(plan.dir);
  fmt::print(
      "Made a fleet in {}. Back the folder up, and keep it secret.\n{}"
      "  3. Enroll a device:    kubectl edgejobs enroll NAME --output NAME.join{}\n",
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
    if (auto made = MakeFolder(options.broker_data, kPrivateFolder); !made) return made;
  }
  if (auto made = MakeFolder(plan->dir, kPrivateFolder); !made) return made;
  if (auto written = WriteAllOrNone(plan->dir, *files); !written) return written;
  if (auto exported = exports ? Export(options, plan->dir) : Result<>(); !exported) return exported;
  PrintNextSteps(options, *plan);
  return {};
}

}  // namespace

Command DeclareInit(CommandLine& program) {
  const auto options = std::make_shared<InitOptions>();
  CommandLine& line = program.Subcommand("init", "Make a fleet's keys, certificates and broker settings");
  line.Add("broker", "mqtts://HOST:PORT or wss://HOST:PORT, as devices reach it; may be repeated",
           options->brokers)
      .ValueName("URL")
      .Required()
      .Check(Parses<mqtt::Address::Parse>);
  line.Add("export", "Also write the fleet as a Secret, for the Helm chart", options->export_path)
      .ValueName("FILE");
  options->secret.Declare(line);
  line.Add("broker-name", "A further name or IP address for the broker's certificate", options->broker_names)
      .ValueName("HOST")
      .Check(pki::CheckHost);
  line.Add("observer-port", "A port on 127.0.0.1 for watching the traffic", options->observer_port, 1,
           kPortMax);
  line.Add("broker-data", "Where Mosquitto saves retained messages", options->broker_data).ValueName("DIR");
  line.Add("topic-prefix", "The start of every topic", options->topic_prefix)
      .Check(Parses<protocol::Topics::WithPrefix>);
  line.Add("no-retain", "Publish nothing retained, for a broker that forbids it", options->no_retain);
  line.Add("broker-ca", "The authority behind another broker's certificate, or \"system\"",
           options->broker_authority)
      .ValueName("FILE");
  options->credentials.Declare(line, "The bridge's");
  return {line, [options](const SharedOptions& shared) { return Init(*options, shared); }};
}

}  // namespace edgejobs::cli
