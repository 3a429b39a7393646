#include <sys/stat.h>

#include <memory>

#include "broker-bridge/cli/setup/commands.h"
#include "broker-bridge/cli/setup/fleet_sync.h"
#include "broker-bridge/pki/mosquitto.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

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
  fmt::print("{} now suits Mosquitto 2.1 too; restart any broker that runs from it\n", path);
  return {};
}

Result<> RunSync(const SharedOptions& shared, const SecretFlags& secret) {
  if (auto updated = UpdateBrokerSettings(shared.fleet_dir); !updated) return updated;
  const auto synced = Sync(shared, secret);
  if (!synced) return Forward(synced);
  Report("The folder " + shared.fleet_dir, synced->changed_in_folder);
  if (!synced->denial.empty())
    return Fail(ErrorKind::kDenied, "cannot look for the fleet's Secret: {}", synced->denial);
  if (synced->secret.empty()) {
    fmt::print("The cluster has no Secret of this fleet\n");
  } else {
    Report("The Secret " + synced->secret, synced->changed_in_secret);
  }
  return {};
}

}  // namespace

Command DeclareSync(CommandLine& program) {
  const auto secret = std::make_shared<SecretFlags>();
  CommandLine& line =
      program.Subcommand("sync", "Bring the fleet folder and its Secret up to date with each other");
  secret->Declare(line);
  return {line, [secret](const SharedOptions& shared) { return RunSync(shared, *secret); }};
}

}  // namespace edgejobs::cli
