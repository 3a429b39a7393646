#include "broker-bridge/pki/fleet.h"

#include "common/base/environment.h"
#include "common/base/files.h"
#include "common/crypto/pem.h"
#include "common/flags/versioned_file.h"

namespace edgejobs::pki {
namespace {

constexpr int64_t kSettingsVersion = 1;
constexpr int64_t kSigningKeysVersion = 1;

Result<> CheckCa(std::string_view broker_ca) {
  return broker_ca == kSystemCa ? Result<>() : CheckCertificates(broker_ca);
}

Result<FleetSettings> ReadSettings(const std::string& path) {
  FleetSettings settings;
  std::string topic_prefix;
  Settings file;
  file.Add("topic-prefix", "", topic_prefix).Required();
  file.Add("issues-client-certificates", "", settings.issues_client_certificates);
  Settings& broker = file.Section("broker");
  broker.Add("addresses", "", settings.addresses).Required();
  broker.Add("authority", "", settings.broker_ca).Check(CheckCa);
  broker.Add("username", "", settings.username);
  broker.Add("password", "", settings.password);
  broker.Add("retain", "", settings.retain);
  const auto bytes = ReadFile(path);
  if (!bytes) return Forward(bytes);
  if (auto read = ReadVersioned(*bytes, kSettingsVersion, file); !read) return read.error().In(path);

  const auto topics = protocol::Topics::WithPrefix(topic_prefix);
  if (!topics) return topics.error().In(path);
  settings.topics = *topics;
  return settings;
}

Result<std::vector<PrivateKey>> ReadSigningKeys(const std::string& path) {
  const auto bytes = ReadFile(path);
  if (!bytes) return Forward(bytes);
  auto keys = ParseSigningKeys(*bytes);
  if (!keys) return keys.error().In(path);
  return keys;
}

Result<std::string> ReadBrokerCa(const std::string& dir, const FleetSettings& settings) {
  if (settings.broker_ca == kSystemCa) return std::string();
  if (!settings.broker_ca.empty()) return settings.broker_ca;
  const std::string path = fmt::format("{}/{}.crt", dir, kCaPair);
  auto pem = ReadTextFile(path);
  if (!pem) return pem;
  if (auto checked = CheckCertificates(*pem); !checked) return checked.error().In(path);
  return pem;
}

}  // namespace

std::string DefaultFleetDir() {
  if (std::string dir = EnvironmentVariable("EDGEJOBS_FLEET_DIR"); !dir.empty()) return dir;
  return EnvironmentVariable("HOME") + "/.config/edgejobs";
}

Result<FleetSettings> LoadSettings(const std::string& dir) {
  auto settings = ReadSettings(fmt::format("{}/{}", dir, kSettingsFile));
  if (!settings && settings.error().kind == ErrorKind::kNotFound) {
    return Fail(
        ErrorKind::kNotFound,
        "there is no {} in {}; run `kubectl edgejobs init`, or give the fleet directory as --fleet-dir",
        kSettingsFile, dir);
  }
  return settings;
}

Result<Fleet> LoadFleet(const std::string& dir) {
  const auto settings = LoadSettings(dir);
  if (!settings) return Forward(settings);
  const auto signing_keys = ReadSigningKeys(fmt::format("{}/{}", dir, kSigningKeysFile));
  if (!signing_keys) return Forward(signing_keys);
  const auto broker_ca = ReadBrokerCa(dir, *settings);
  if (!broker_ca) return Forward(broker_ca);
  const auto bridge = LoadKeyPair(dir, kBridgePair);
  if (!bridge) return Forward(bridge);
  return Fleet{
      .broker = {.addresses = settings->addresses,
                 .ca_pem = *broker_ca,
                 .certificate_pem = bridge->certificate,
                 .key_pem = bridge->key,
                 .username = settings->username,
                 .password = settings->password,
                 .retain = settings->retain},
      .topics = settings->topics,
      .signing_keys = *signing_keys,
      .issues_client_certificates = settings->issues_client_certificates,
      .certifies_broker = settings->broker_ca.empty(),
  };
}

JoinDocument JoinFor(const Fleet& fleet, const std::string& node, const PublicKey& key,
                     const std::string& certificate) {
  const mqtt::BrokerAccess& broker = fleet.broker;
  return {.node = node,
          .broker = {.addresses = broker.addresses,
                     .ca_pem = broker.ca_pem,
                     .certificate_pem = certificate,
                     .retain = broker.retain},
          .topics = fleet.topics,
          .public_key = key,
          .bridge_keys = {fleet.signing_keys.back().Public()}};
}

Result<KeyPair> LoadKeyPair(const std::string& dir, std::string_view name) {
  const auto certificate = ReadTextFile(fmt::format("{}/{}.crt", dir, name));
  if (!certificate) return Forward(certificate);
  const auto key = ReadTextFile(fmt::format("{}/{}.key", dir, name));
  if (!key) return Forward(key);
  if (auto checked = CheckKeyPair(*certificate, *key); !checked) {
    return checked.error().In(fmt::format("{0}.crt and {0}.key in {1}", name, dir));
  }
  return KeyPair{*certificate, *key};
}

std::string FormatSettings(const FleetSettings& settings) {
  Json broker = Json::Object({{"addresses", settings.addresses}, {"retain", settings.retain}});
  broker.SetIfAny("authority", settings.broker_ca)
      .SetIfAny("username", settings.username)
      .SetIfAny("password", settings.password);
  return WriteVersioned("The settings of an EdgeJobs fleet, for the bridge and for new join files.",
                        kSettingsVersion,
                        Json::Object({{"broker", broker},
                                      {"issuesClientCertificates", settings.issues_client_certificates},
                                      {"topicPrefix", settings.topics.Prefix()}}));
}

std::string FormatSigningKeys(const std::vector<PrivateKey>& keys) {
  const Json texts = Json::ArrayOf(keys, [](const PrivateKey& key) { return key.ToText(); });
  return WriteVersioned("The bridge's signing keys, newest last. Whoever has one commands the fleet.",
                        kSigningKeysVersion, Json::Object({{"keys", texts}}));
}

Result<std::vector<PrivateKey>> ParseSigningKeys(std::string_view bytes) {
  std::vector<std::string> texts;
  Settings file;
  file.Add("keys", "", texts).Required();
  if (auto read = ReadVersioned(bytes, kSigningKeysVersion, file); !read) return Forward(read);

  std::vector<PrivateKey> keys;
  for (const std::string& text : texts) {
    const auto key = PrivateKey::FromText(text);
    if (!key) return key.error().In(fmt::format("key {}", keys.size() + 1));
    keys.push_back(*key);
  }
  return keys;
}

}  // namespace edgejobs::pki
