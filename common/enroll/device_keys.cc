#include "common/enroll/device_keys.h"

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"
#include "common/flags/versioned_file.h"

namespace edgejobs {
namespace {

constexpr int64_t kKeysVersion = 1;
constexpr int64_t kRequestVersion = 1;

// No message starts this way, so neither can be passed off as the other.
std::string SignedPartOf(const JoinRequest& request) {
  return fmt::format("EdgeJobs request\n{}\n{}\n{}\n", request.node, request.node_key.ToText(),
                     ToBase64(request.tls_key));
}

}  // namespace

std::string DeviceKeysPath(const std::string& state_directory) { return state_directory + "/keys.yaml"; }

Result<DeviceKeys> MakeDeviceKeys() {
  const auto tls_key = MakeTlsKey();
  if (!tls_key) return Forward(tls_key);
  return DeviceKeys{PrivateKey::Generate(), *tls_key};
}

Result<DeviceKeys> DeviceKeysIn(const std::string& state_directory, bool renew) {
  if (state_directory.empty()) return Invalid("--state-dir cannot be empty");
  const std::string path = DeviceKeysPath(state_directory);
  if (!renew && Exists(path)) return ReadDeviceKeys(path);
  auto keys = MakeDeviceKeys();
  if (!keys) return keys;
  if (auto made = MakeDurableDirectory(state_directory, kPrivateDirectory); !made) return Forward(made);
  if (auto saved = ReplaceFile(path, FormatDeviceKeys(*keys), kPrivateFile); !saved) return Forward(saved);
  return keys;
}

std::string FormatDeviceKeys(const DeviceKeys& keys) {
  return WriteVersioned("This device's own keys. They never need to leave it.", kKeysVersion,
                        Json::Object({{"nodeKey", keys.node_key.ToText()}, {"tlsKey", keys.tls_key_pem}}));
}

Result<DeviceKeys> ReadDeviceKeys(const std::string& path) {
  const auto bytes = ReadFile(path);
  if (!bytes) return Forward(bytes);
  std::string node_key;
  std::string tls_key;
  Settings file;
  file.Add("node-key", "", node_key).Required();
  file.Add("tls-key", "", tls_key).Required();
  if (auto read = ReadVersioned(*bytes, kKeysVersion, file); !read) return read.error().In(path);
  const auto key = PrivateKey::FromText(node_key);
  if (!key) return key.error().In(path + ": nodeKey");
  return DeviceKeys{*key, tls_key};
}

Result<std::string> FormatJoinRequest(const std::string& node, const DeviceKeys& keys) {
  const auto tls_key = PublicHalfOf(keys.tls_key_pem);
  if (!tls_key) return Forward(tls_key);
  const JoinRequest request{node, keys.node_key.Public(), *tls_key};
  return WriteVersioned("An EdgeJobs request, for `kubectl edgejobs enroll --request`. It holds no secret.",
                        kRequestVersion,
                        Json::Object({{"node", node},
                                      {"nodePublicKey", request.node_key.ToText()},
                                      {"tlsPublicKey", ToBase64(request.tls_key)},
                                      {"signature", ToBase64(keys.node_key.Sign(SignedPartOf(request)))}}));
}

Result<JoinRequest> ParseJoinRequest(std::string_view bytes) {
  std::string node;
  std::string node_key;
  std::string tls_key;
  std::string signature;
  Settings file;
  file.Add("node", "", node).Required().Check(CheckNodeName);
  file.Add("node-public-key", "", node_key).Required();
  file.Add("tls-public-key", "", tls_key).Required();
  file.Add("signature", "", signature).Required();
  if (auto read = ReadVersioned(bytes, kRequestVersion, file); !read) return Forward(read);
  const auto key = PublicKey::FromText(node_key);
  if (!key) return key.error().In("nodePublicKey");
  const JoinRequest request{node, *key, FromBase64(tls_key).value_or("")};
  if (request.tls_key.empty() || !key->Verifies(SignedPartOf(request), FromBase64(signature).value_or(""))) {
    return Invalid("the signature does not match, so the request was changed or damaged");
  }
  return request;
}

Result<> CheckNodeName(std::string_view name) {
  if (IsObjectName(name)) return {};
  return Invalid(
      "a node's name must be up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at "
      "each end and around each dot");
}

}  // namespace edgejobs
