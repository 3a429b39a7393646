#include "common/enroll/join_file.h"

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"
#include "common/enroll/device_keys.h"
#include "common/enroll/token_file.h"
#include "common/flags/versioned_file.h"

namespace edgejobs {
namespace {

constexpr int64_t kVersion = 1;

// Any 32 bytes are a key, so only a checksum shows that one was damaged. It leaves out the broker's settings,
// which a user may edit.
std::string ChecksumOf(const JoinDocument& join) {
  constexpr size_t kDigits = 16;
  std::string covered =
      fmt::format("{}\n{}\n", join.node, join.node_key ? join.node_key->ToText() : join.public_key.ToText());
  for (const PublicKey& key : join.bridge_keys) covered += key.ToText() + "\n";
  return Sha256Hex(covered).substr(0, kDigits);
}

// The file's values, before they are checked.
struct Fields {
  std::string node;
  mqtt::BrokerAccess broker;
  std::string topic_prefix;
  std::string node_key;
  std::string public_key;
  std::vector<std::string> bridge_keys;
  std::string checksum;
};

Result<Fields> ReadFields(std::string_view bytes) {
  Fields fields;
  Settings file;
  file.Add("node", "", fields.node).Required();
  file.Add("topic-prefix", "", fields.topic_prefix).Required();
  file.Add("node-key", "", fields.node_key);
  file.Add("node-public-key", "", fields.public_key);
  file.Add("bridge-keys", "", fields.bridge_keys).Required();
  file.Add("checksum", "", fields.checksum).Required();
  DeclareBroker(file, fields.broker);
  if (auto read = ReadVersioned(bytes, kVersion, file); !read) return Forward(read);
  if (fields.node_key.empty() == fields.public_key.empty()) {
    return Invalid("it must have either \"nodeKey\" or \"nodePublicKey\"");
  }
  return fields;
}

bool LacksChecksum(std::string_view bytes) {
  constexpr std::string_view kKey = "checksum:";
  const auto text = DecodeText(bytes);
  return text && (text->find(kKey) == std::string::npos || Trim(*text).ends_with(kKey));
}

Result<> CheckTls(const mqtt::BrokerAccess& broker, bool holds_keys) {
  if (!broker.ca_pem.empty()) {
    if (auto checked = CheckCertificates(broker.ca_pem); !checked) {
      return checked.error().In("broker.authority");
    }
  }
  if (!holds_keys) {
    if (auto checked = CheckCertificates(broker.certificate_pem); !checked)
      return checked.error().In("broker.certificate");
    return {};
  }
  if (broker.certificate_pem.empty() && broker.key_pem.empty()) return {};
  if (auto checked = CheckKeyPair(broker.certificate_pem, broker.key_pem); !checked) {
    return checked.error().In("broker.certificate and broker.key");
  }
  return {};
}

JoinFile Completed(const JoinDocument& join, const PrivateKey& key) {
  return {join.node, join.broker, join.topics, key, join.bridge_keys};
}

Result<JoinFile> PairWithDeviceKeys(const JoinDocument& join, const std::string& state_directory) {
  const std::string path = DeviceKeysPath(state_directory);
  const auto keys = ReadDeviceKeys(path);
  if (!keys && keys.error().kind == ErrorKind::kNotFound) {
    return Invalid(
        "it is for a device that made its own keys, and {} is missing. Give the --state-dir that "
        "`edgejobs-edgecore request` had; if the keys are lost, make a new request and enroll it with "
        "--replace",
        path);
  }
  if (!keys) return Forward(keys);
  if (keys->node_key.Public() != join.public_key ||
      !CheckKeyPair(join.broker.certificate_pem, keys->tls_key_pem)) {
    return Invalid(
        "it does not match the keys in {}, so it was made for another device's request or an earlier one. "
        "Run `edgejobs-edgecore request {}`, and enroll that",
        path, join.node);
  }
  JoinFile paired = Completed(join, keys->node_key);
  paired.broker.key_pem = keys->tls_key_pem;
  return paired;
}

}  // namespace

Settings& DeclareBroker(Settings& file, mqtt::BrokerAccess& access) {
  Settings& broker = file.Section("broker");
  broker.Add("addresses", "", access.addresses).Required();
  broker.Add("authority", "", access.ca_pem);
  broker.Add("certificate", "", access.certificate_pem);
  broker.Add("key", "", access.key_pem);
  broker.Add("username", "", access.username);
  broker.Add("password", "", access.password);
  broker.Add("proxy", "", access.proxy);
  broker.Add("retain", "", access.retain);
  return broker;
}

Json WriteBroker(const mqtt::BrokerAccess& access) {
  Json broker = Json::Object({{"addresses", access.addresses}, {"retain", access.retain}});
  broker.SetIfAny("authority", access.ca_pem)
      .SetIfAny("certificate", access.certificate_pem)
      .SetIfAny("key", access.key_pem)
      .SetIfAny("username", access.username)
      .SetIfAny("password", access.password)
      .SetIfAny("proxy", access.proxy);
  return broker;
}

std::string FormatJoinFile(const JoinFile& join) {
  return FormatJoinDocument(
      {join.node, join.broker, join.topics, join.node_key.Public(), join.node_key, join.bridge_keys});
}

std::string FormatJoinDocument(const JoinDocument& join) {
  const Json fields = Json::Object({
      {"node", join.node},
      {"topicPrefix", join.topics.Prefix()},
      {join.node_key ? "nodeKey" : "nodePublicKey",
       join.node_key ? join.node_key->ToText() : join.public_key.ToText()},
      {"bridgeKeys", Json::ArrayOf(join.bridge_keys, [](const PublicKey& key) { return key.ToText(); })},
      {"broker", WriteBroker(join.broker)},
  });
  // The checksum comes last, so that a file cut off at any point lacks it.
  return WriteVersioned(join.node_key
                            ? "An EdgeJobs join file. Keep it secret, and use it on one device only."
                            : "An EdgeJobs join file, for the device whose request it answers.",
                        kVersion, fields) +
         fmt::format("checksum: \"{}\"\n", ChecksumOf(join));
}

Result<JoinDocument> ParseJoinDocument(std::string_view bytes) {
  const auto fields = ReadFields(bytes);
  if (!fields && LacksChecksum(bytes)) {
    return fields.error().In("it has no checksum at its end, so it is cut off or is another kind of file");
  }
  if (!fields) return Forward(fields);
  if (!IsObjectName(fields->node)) return Invalid("node: not a name that Kubernetes accepts");
  const auto topics = protocol::Topics::WithPrefix(fields->topic_prefix);
  if (!topics) return Forward(topics);
  const bool holds_keys = !fields->node_key.empty();
  const auto node_key = PrivateKey::FromText(fields->node_key);
  if (holds_keys && !node_key) return node_key.error().In("nodeKey");
  const auto public_key = holds_keys ? node_key->Public() : PublicKey::FromText(fields->public_key);
  if (!public_key) return public_key.error().In("nodePublicKey");
  if (auto checked = CheckTls(fields->broker, holds_keys); !checked) return Forward(checked);

  JoinDocument join{
      .node = fields->node, .broker = fields->broker, .topics = *topics, .public_key = *public_key};
  if (holds_keys) join.node_key = *node_key;
  for (const std::string& text : fields->bridge_keys) {
    const auto key = PublicKey::FromText(text);
    if (!key) return key.error().In("bridgeKeys");
    join.bridge_keys.push_back(*key);
  }
  if (fields->checksum != ChecksumOf(join)) {
    return Invalid("the checksum does not match, so node, nodeKey or bridgeKeys was changed or damaged");
  }
  return join;
}

Result<JoinFile> ReadJoinFileWithKeys(const std::string& path, const std::string& state_directory) {
  const auto bytes = ReadFile(path);
  const bool is_token = bytes && IsToken(*bytes);
  if (const std::string own = OwnJoinPath(state_directory);
      (is_token || IsNotFound(bytes)) && path != own && Exists(own))
    return ReadJoinFileWithKeys(own, state_directory);
  if (is_token)
    return Fail(ErrorKind::kUnavailable, "{} is a token, and this device is not enrolled yet", path);
  if (!bytes) return Forward(bytes);
  const auto join = ParseJoinDocument(*bytes);
  if (!join) {
    return Invalid("the join file {}: {}. Copy it again as `kubectl edgejobs enroll` wrote it", path,
                   join.error().message);
  }
  if (join->node_key) return Completed(*join, *join->node_key);
  auto paired = PairWithDeviceKeys(*join, state_directory);
  if (!paired) return paired.error().In("the join file " + path);
  return paired;
}

}  // namespace edgejobs
