#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/setup/secret_file.h"
#include "common/base/files.h"

// Keeps the fleet folder, the cluster's Revocations and the fleet's Secret in step. fleet/merge.h has the
// rules.
namespace edgejobs::cli {

// Keeps other commands from changing the folder for as long as the result lives. Sync takes it too.
Descriptor LockFleet(const std::string& dir);

struct SyncOptions {
  bool writes_secret = true;
  // Files that the caller has just written, which replace the Secret's whatever it holds.
  std::vector<std::string> ours;
};

struct Synced {
  std::string secret;  // "NAMESPACE/NAME", or empty if the cluster has none of this fleet.
  std::string denial;  // Why the user may not look for the Secret. The folder is synced all the same.
  std::vector<std::string> changed_in_folder;
  std::vector<std::string> changed_in_secret;
};

// Safe to repeat, and to run beside another operator's. It does all that it can before it fails.
Result<Synced> Sync(const SharedOptions& shared, const SecretFlags& secret, const SyncOptions& options = {});

// Sync for a command that also works without a cluster. A failure is a warning that ends with `consequence`.
Synced TrySync(const SharedOptions& shared, const SecretFlags& secret, std::string_view consequence,
               const SyncOptions& options = {});

// Sync after Revocations were made. Gives what to tell the user about the broker.
Result<std::string> SyncRevocations(const SharedOptions& shared, const SecretFlags& secret);

}  // namespace edgejobs::cli
