#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/pki/secret.h"
#include "common/base/files.h"
#include "common/flags/settings.h"

// The Secret that holds the cluster's copy of the fleet directory. A sync brings the directory and the Secret
// up to date with each other and with the cluster's Revocations, by the rules of pki/secret.h.
namespace edgejobs::cli {

// Where the fleet's Secret belongs.
class SecretFlags {
 public:
  // Declares `-n, --namespace`.
  void Declare(Settings& command);

  bool NamesNamespace() const { return !name_space_.empty(); }
  std::string Namespace() const {
    return NamesNamespace() ? name_space_ : std::string(pki::kSecretNamespace);
  }

 private:
  std::string name_space_;
};

// Saves the manifest of the Secret as a private file. It replaces only an earlier export of the same fleet.
Result<> SaveSecret(const std::string& path, const pki::Files& files, const std::string& name_space);

Result<> SaveFleetFile(const std::string& dir, const std::string& name, std::string_view content);

// Keeps other commands from changing the directory for as long as the result lives. Sync takes it too.
Descriptor LockFleet(const std::string& dir);

struct SyncOptions {
  bool writes_secret = true;
  // Files that the caller has just written, which replace the Secret's whatever it holds.
  std::vector<std::string> ours;
};

struct SyncReport {
  std::string secret;         // "NAMESPACE/NAME", or empty if the cluster has none of this fleet.
  std::string access_denied;  // Why the user may not look for the Secret. The directory is still synced.
  std::vector<std::string> changed_in_directory;
  std::vector<std::string> changed_in_secret;
  bool signing_keys_conflict = false;  // The directory's and the Secret's could not be merged.
};

// Safe to repeat, and to run beside another operator's. It does all that it can before it fails.
Result<SyncReport> Sync(const SharedOptions& shared, const SecretFlags& secret,
                        const SyncOptions& options = {});

// Sync for a command that needs only the newest keys and certificates. It leaves the Secret as it is, and
// fails only if the two copies of the keys conflict.
Result<> FetchSigningKeys(const SharedOptions& shared, const SecretFlags& secret);

// Sync for a command that also works without a cluster. A failure is a warning that ends with `consequence`.
SyncReport TrySync(const SharedOptions& shared, const SecretFlags& secret, std::string_view consequence,
                   const SyncOptions& options = {});

// TrySync after the broker's files have changed. Gives instructions for the operator, which end with the
// broker to restart, in a sentence that the caller finishes.
std::string SyncBrokerFiles(const SharedOptions& shared, const SecretFlags& secret,
                            const SyncOptions& options);

// Sync after Revocations were created. Gives instructions for getting the new revocation list to the broker.
Result<std::string> SyncRevocations(const SharedOptions& shared, const SecretFlags& secret);

}  // namespace edgejobs::cli
