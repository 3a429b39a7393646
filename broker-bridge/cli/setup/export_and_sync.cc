#include <sys/stat.h>

#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/pki/fleet.h"
#include "broker-bridge/pki/mosquitto.h"
#include "common/base/files.h"
#include "common/base/text.h"

// export and sync, which copy the fleet directory into the Secret that the Helm chart reads.
namespace edgejobs::cli {
namespace {

struct ExportOptions {
  std::string output = "-";
  SecretFlags secret;
};

Result<> Export(const ExportOptions& options, const SharedOptions& shared) {
  if (const auto fleet = pki::LoadFleet(shared.fleet_dir); !fleet) return Forward(fleet);
  // Sync first, or applying the export would undo what other operators have done.
  const SyncReport synced = TrySync(shared, options.secret,
                                    "The export will lack any revocation or key rotation that was made from "
                                    "another copy of the fleet directory.",
                                    {.writes_secret = false});
  const auto files = pki::ReadFiles(shared.fleet_dir);
  if (!files) return Forward(files);
  // A second Secret in the usual namespace would be updated from then on, in place of the one in use.
  const std::string name_space =
      synced.secret.empty() ? options.secret.Namespace() : synced.secret.substr(0, synced.secret.find('/'));
  if (options.output != "-") return SaveSecret(options.output, *files, name_space);
  fmt::print("{}", pki::FormatSecret(*files, name_space));
  return {};
}

void Report(const std::string& what, const std::vector<std::string>& changed) {
  fmt::print("{} {}\n", what, changed.empty() ? "is up to date" : "has a new " + Join(changed, ", "));
}

Result<> UpdateBrokerSettings(const std::string& dir) {
  const std::string path = fmt::format("{}/{}", dir, pki::kMosquittoConfigFile);
  const auto config = ReadFile(path);
  if (!config) return config.error().kind == ErrorKind::kNotFound ? Result<>() : Forward(config);
  const std::string updated = pki::UpdateMosquittoConfig(*config);
  if (updated == *config) return {};
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return SystemError("read", path);
  if (auto saved = ReplaceFile(path, updated, status.st_mode & ACCESSPERMS); !saved) return saved;
  fmt::print("{} was updated to work with Mosquitto 2.1 too; restart any broker that uses it\n", path);
  return {};
}

Result<> RunSync(const SharedOptions& shared, const SecretFlags& secret) {
  if (auto updated = UpdateBrokerSettings(shared.fleet_dir); !updated) return updated;
  const auto synced = Sync(shared, secret);
  if (!synced) return Forward(synced);
  Report("The fleet directory " + shared.fleet_dir, synced->changed_in_directory);
  if (!synced->access_denied.empty())
    return Fail(ErrorKind::kDenied, "cannot look for the fleet's Secret: {}", synced->access_denied);
  if (synced->secret.empty()) {
    fmt::print("The cluster has no Secret for this fleet\n");
  } else {
    Report("The Secret " + synced->secret, synced->changed_in_secret);
  }
  return {};
}

}  // namespace

Command DeclareExport(CommandLine& program) {
  const auto options = std::make_shared<ExportOptions>();
  CommandLine& line =
      program.Subcommand("export", "Print the fleet directory as a Secret, for the Helm chart");
  line.Add("output", "The file to write, or - for standard output", options->output)
      .Short('o')
      .ValueName("FILE");
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Export(*options, shared); }};
}

Command DeclareSync(CommandLine& program) {
  const auto secret = std::make_shared<SecretFlags>();
  CommandLine& line = program.Subcommand(
      "sync", "Sync the fleet directory with its Secret in the cluster, in both directions");
  secret->Declare(line);
  return {line, [secret](const SharedOptions& shared) { return RunSync(shared, *secret); }};
}

}  // namespace edgejobs::cli
