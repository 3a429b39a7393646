#include "broker-bridge/cli/setup/fleet_secret.h"

#include <sys/stat.h>

#include <algorithm>

#include "broker-bridge/cli/setup/enrollment_records.h"
#include "broker-bridge/cli/setup/key_files.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/request.h"
#include "broker-bridge/pki/mosquitto.h"
#include "broker-bridge/pki/secret.h"
#include "common/base/files.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/crypto/pem.h"

namespace edgejobs::cli {
namespace {

bool IsExportOf(const pki::Files& files, const std::string& path) {
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const auto text = ReadFile(path);
  const auto secret = text ? ParseYaml(*text) : Forward(text);
  return secret && pki::AreOneFleet(files, pki::FilesOf(*secret));
}

constexpr int kAttemptsMax = 10;

// Null if there is none. Without --namespace, one that is not in the usual place is looked for in every
// namespace.
Result<Json> FindSecret(kube::BlockingClient& cluster, const SecretFlags& flags, const pki::Files& files) {
  const auto is_ours = [&](const Json& secret) { return pki::AreOneFleet(files, pki::FilesOf(secret)); };
  auto secret = cluster.Send(kube::Get({"v1", "secrets", flags.Namespace()}, pki::kSecretName));
  if (secret && is_ours(*secret)) return secret;
  if (!secret && secret.error().kind != ErrorKind::kNotFound) return secret;
  if (flags.NamesNamespace()) return Json();
  Json found;
  const auto listed = cluster.ForEachItem(
      kube::List({"v1", "secrets"}).With("fieldSelector", fmt::format("metadata.name={}", pki::kSecretName)),
      [&](JsonView same_name) {
        if (!found.View().Exists() && is_ours(same_name)) found = same_name;
      });
  if (!listed) return Forward(listed);
  return found;
}

pki::Files Differing(pki::Files wanted, const pki::Files& present) {
  std::erase_if(wanted, [&](const auto& file) {
    const auto found = present.find(file.first);
    return found != present.end() && found->second == file.second;
  });
  return wanted;
}

Result<> WriteDirectory(const std::string& dir, const pki::Files& changed, SyncReport& synced) {
  for (const auto& [name, content] : changed) {
    if (auto saved = SaveFleetFile(dir, name, content); !saved) return saved;
    if (std::ranges::count(synced.changed_in_directory, name) == 0)
      synced.changed_in_directory.push_back(name);
  }
  return {};
}

Result<> WriteSecret(kube::BlockingClient& cluster, JsonView secret, const pki::Files& changed,
                     SyncReport& synced) {
  if (changed.empty()) return {};
  const JsonView metadata = secret["metadata"];
  const Json patch =
      Json::Object({{"metadata", Json::Object({{"resourceVersion", metadata["resourceVersion"]}})},
                    {"data", pki::SecretDataOf(changed)}});
  const auto written = cluster.Send(
      kube::MergePatch({"v1", "secrets", metadata["namespace"].String()}, pki::kSecretName, patch)
          .MetadataOnly());
  if (!written) return written.error().In("cannot update the Secret " + synced.secret);
  for (const auto& [name, content] : changed) synced.changed_in_secret.push_back(name);
  return {};
}

// Fails with kConflict if someone else wrote the Secret meanwhile.
Result<> SyncOnce(const kube::Access& access, const std::string& dir, const SecretFlags& flags,
                  const SyncOptions& options, SyncReport& synced) {
  const auto ours = pki::ReadFiles(dir);
  if (!ours) return Forward(ours);
  // The Secret is applied before the chart brings the CRDs.
  const auto records = ReadRevocations(access);
  if (!records && records.error().kind != ErrorKind::kNotFound) return Forward(records);
  kube::BlockingClient cluster(access);
  auto secret = FindSecret(cluster, flags, *ours);
  if (!secret && secret.error().kind == ErrorKind::kDenied)
    synced.access_denied = std::exchange(secret, Json()).error().message;
  if (!secret) return secret.error().In("cannot look for the fleet's Secret");

  const pki::Files theirs = pki::FilesOf(*secret);
  pki::Merged merged = pki::Merge(*ours, theirs, records ? records->revoked : pki::Serials());
  for (const std::string& name : options.ours) {
    const auto chosen = merged.files.find(name);
    if (name == pki::kSettingsFile ||
        (chosen != merged.files.end() && AuthorityOf(chosen->second) == AuthorityOf(ours->at(name))))
      merged.files[name] = ours->at(name);
  }
  if (auto written = WriteDirectory(dir, Differing(merged.files, *ours), synced); !written) return written;
  if (!theirs.empty()) {
    synced.secret = fmt::format("{}/{}", (*secret)["metadata"]["namespace"].String(), pki::kSecretName);
    const pki::Files changed = options.writes_secret ? Differing(merged.files, theirs) : pki::Files();
    if (auto written = WriteSecret(cluster, *secret, changed, synced); !written) return written;
  }
  synced.signing_keys_conflict =
      theirs.contains(pki::kSigningKeysFile) && !merged.files.contains(pki::kSigningKeysFile);
  if (!merged.errors.empty()) return Invalid("{}", Join(merged.errors, "; "));
  return {};
}

// `synced` also says how far a failed sync got.
Result<> SyncWithRetries(const SharedOptions& shared, const SecretFlags& secret, const SyncOptions& options,
                         SyncReport& synced) {
  const auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  const Descriptor lock = LockFleet(shared.fleet_dir);
  for (int attempt = 1;; ++attempt) {
    auto done = SyncOnce(*access, shared.fleet_dir, secret, options, synced);
    if (done || done.error().kind != ErrorKind::kConflict || attempt == kAttemptsMax) return done;
  }
}

std::string BrokerInstructions(const std::string& dir, const SyncReport& synced) {
  const std::string list = AbsolutePath(fmt::format("{}/{}", dir, pki::kRevocationListFile));
  const auto fleet = pki::LoadFleet(dir);
  if (fleet && !fleet->issues_client_certificates) {
    return "The broker's client certificates come from another CA: revoke the old ones there.";
  }
  if (!synced.access_denied.empty()) {
    return fmt::format(
        "If the chart runs the broker, it does not have the new ca.crl until someone who may write the "
        "fleet's Secret runs `kubectl edgejobs sync`: {}\nAny other broker needs {}, and a restart.",
        Printable(synced.access_denied), list);
  }
  if (!synced.secret.empty()) {
    return fmt::format(
        "The Secret {} has the new ca.crl, and the chart's broker loads it automatically. Any other broker "
        "needs {}, and a restart.",
        synced.secret, list);
  }
  const auto config = ReadFile(fmt::format("{}/{}", dir, pki::kMosquittoConfigFile));
  if (!config) {
    return fmt::format(
        "Give your broker the revocation list {}, and remove any broker account of what you revoked.", list);
  }
  if (config->find("\nplugin_opt_crlfile ") != std::string::npos)
    return fmt::format(
        "Mosquitto's plugin disconnects it. If the broker has its own copy of {}, replace that too.", list);
  if (config->find("\nprotocol websockets") != std::string::npos) {
    return fmt::format(
        "Now send Mosquitto a SIGHUP, with {} as its crlfile (`systemctl reload mosquitto`, if it is a "
        "service).\n"
        "A WebSocket listener reads the list only on SIGHUP. So send it again after each restart, once a "
        "client has connected.",
        list);
  }
  return fmt::format(
      "Now restart Mosquitto with {} as its crlfile (`systemctl restart mosquitto`, if it is a service).\n"
      "A reload is not enough, since it leaves connections open.",
      list);
}

}  // namespace

void SecretFlags::Declare(Settings& command) {
  command
      .Add("namespace",
           fmt::format("The namespace of the Secret {} (default: {})", pki::kSecretName,
                       pki::kSecretNamespace),
           name_space_)
      .Short('n')
      .ValueName("NAME")
      .Check(kube::CheckNamespace);
}

Result<> SaveSecret(const std::string& path, const pki::Files& files, const std::string& name_space) {
  if (Exists(path) && !IsExportOf(files, path)) {
    return Fail(ErrorKind::kConflict, "{} exists, and is not an export of this fleet; choose another file",
                path);
  }
  return ReplaceFile(path, pki::FormatSecret(files, name_space), kPrivateFile);
}

Result<> SaveFleetFile(const std::string& dir, const std::string& name, std::string_view content) {
  const bool is_secret =
      name == pki::kSigningKeysFile || name == pki::kSettingsFile || name.ends_with(".key");
  return ReplaceFile(fmt::format("{}/{}", dir, name), content, is_secret ? kPrivateFile : kPublicFile);
}

// Locks a file that is never replaced. `enroll` may already hold a lock on the directory, as its output.
Descriptor LockFleet(const std::string& dir) {
  return LockPath(fmt::format("{}/{}.key", dir, pki::kBridgePair));
}

Result<SyncReport> Sync(const SharedOptions& shared, const SecretFlags& secret, const SyncOptions& options) {
  SyncReport synced;
  if (auto done = SyncWithRetries(shared, secret, options, synced); !done) return Forward(done);
  return synced;
}

Result<> FetchSigningKeys(const SharedOptions& shared, const SecretFlags& secret) {
  SyncReport synced;
  const auto done = SyncWithRetries(shared, secret, {.writes_secret = false}, synced);
  return synced.signing_keys_conflict ? done : Result<>();
}

SyncReport TrySync(const SharedOptions& shared, const SecretFlags& secret, std::string_view consequence,
                   const SyncOptions& options) {
  const auto synced = Sync(shared, secret, options);
  const std::string& problem = synced ? synced->access_denied : synced.error().message;
  if (!problem.empty()) fmt::print(stderr, "warning: {}\n{}\n", Printable(problem), consequence);
  return synced.value_or(SyncReport());
}

std::string SyncBrokerFiles(const SharedOptions& shared, const SecretFlags& secret,
                            const SyncOptions& options) {
  const SyncReport synced =
      TrySync(shared, secret, "If the fleet has a Secret, run `kubectl edgejobs sync`.", options);
  if (synced.secret.empty()) return "Restart the broker";
  return fmt::format(
      "The Secret {} has them too, and the chart's broker loads them automatically.\nRestart any other "
      "broker",
      synced.secret);
}

Result<std::string> SyncRevocations(const SharedOptions& shared, const SecretFlags& secret) {
  const auto synced = Sync(shared, secret);
  if (!synced) {
    return synced.error().In(
        "the revocation is recorded, but the broker may not know of it until `kubectl edgejobs sync` "
        "succeeds");
  }
  return BrokerInstructions(shared.fleet_dir, *synced) + "\n";
}

}  // namespace edgejobs::cli
