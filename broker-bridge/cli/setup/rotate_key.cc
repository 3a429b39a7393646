#include <memory>

#include "broker-bridge/cli/setup/commands.h"
#include "broker-bridge/cli/setup/fleet_sync.h"
#include "broker-bridge/pki/fleet.h"

namespace edgejobs::cli {
namespace {

Result<PublicKey> AddKey(const std::string& dir, const std::string& path) {
  // Of two rotations at once, one would drop a key that devices may already trust.
  const Descriptor lock = LockFleet(dir);
  auto fleet = pki::LoadFleet(dir);
  if (!fleet) return Forward(fleet);
  const PublicKey key = fleet->signing_keys.emplace_back(PrivateKey::Generate()).Public();
  if (auto saved = ReplaceFile(path, pki::FormatSigningKeys(fleet->signing_keys), kPrivateFile); !saved) {
    return Forward(saved);
  }
  return key;
}

Result<> RotateKey(const SharedOptions& shared, const SecretFlags& secret) {
  const std::string path = fmt::format("{}/{}", shared.fleet_dir, pki::kSigningKeysFile);
  const auto key = AddKey(shared.fleet_dir, path);
  if (!key) return Forward(key);
  const Synced synced =
      TrySync(shared, secret,
              "If the bridge reads a Secret, run `kubectl edgejobs sync` before you enroll another device.");
  fmt::print(
      "The signing key is now {}. Back up {}{}.\n"
      "`kubectl get edgenodes -o wide` shows which key each node trusts.\n",
      key->Fingerprint(), path,
      synced.secret.empty() ? ", and copy it to any bridge that reads another folder"
                            : fmt::format("; the Secret {} has it too", synced.secret));
  return {};
}

}  // namespace

Command DeclareRotateKey(CommandLine& program) {
  const auto secret = std::make_shared<SecretFlags>();
  CommandLine& line =
      program.Subcommand("rotate-key", "Replace the key that signs tasks; devices follow by themselves");
  secret->Declare(line);
  return {line, [secret](const SharedOptions& shared) { return RotateKey(shared, *secret); }};
}

}  // namespace edgejobs::cli
