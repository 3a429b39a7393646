#include "common/enroll/token_file.h"

#include "common/base/files.h"
#include "common/crypto/pem.h"
#include "common/flags/versioned_file.h"
#include "common/protocol/enrollment.h"

namespace edgejobs {
namespace {

constexpr int64_t kTokenVersion = 1;

std::string TokenChecksum(const TokenFile& token) {
  std::string covered =
      fmt::format("{}\n{}\n{}\n", token.name, token.key.ToText(), token.bridge_key.ToText());
  return Sha256Hex(covered).substr(0, 16);
}

}  // namespace

std::string FormatTokenFile(const TokenFile& token) {
  const Json fields =
      Json::Object({{"token", token.name},
                    {"tokenKey", token.key.ToText()},
                    {"bridgeKey", token.bridge_key.ToText()},
                    {"topicPrefix", token.topics.Prefix()},
                    {"broker", WriteBroker(token.broker).Set("certificates", token.certificates)}});
  return WriteVersioned("An EdgeJobs token, for any number of devices. Keep it secret.", kTokenVersion,
                        fields) +
         fmt::format("checksum: \"{}\"\n", TokenChecksum(token));
}

// One that is cut off has begun with either.
bool IsToken(std::string_view bytes) {
  const std::string text = DecodeText(bytes).value_or("");
  return text.find("An EdgeJobs token") != std::string::npos || text.find("tokenKey") != std::string::npos;
}

Result<TokenFile> ParseTokenFile(std::string_view bytes) {
  std::string name;
  std::string key_text;
  std::string bridge_text;
  std::string prefix;
  std::string checksum;
  mqtt::BrokerAccess broker;
  std::vector<std::string> certificates;
  Settings file;
  file.Add("checksum", "", checksum).Required();
  file.Add("token", "", name).Required();
  file.Add("token-key", "", key_text).Required();
  file.Add("bridge-key", "", bridge_text).Required();
  file.Add("topic-prefix", "", prefix).Required();
  DeclareBroker(file, broker).Add("certificates", "", certificates).Required();
  if (auto read = ReadVersioned(bytes, kTokenVersion, file); !read) return Forward(read);

  const auto key = PrivateKey::FromText(key_text);
  if (!key) return key.error().In("tokenKey");
  const auto bridge_key = PublicKey::FromText(bridge_text);
  if (!bridge_key) return bridge_key.error().In("bridgeKey");
  const auto topics = protocol::Topics::WithPrefix(prefix);
  if (!topics) return Forward(topics);
  if (certificates.empty() || certificates.size() > protocol::kSeatsPerToken)
    return Invalid("broker.certificates must have 1 to {} entries", protocol::kSeatsPerToken);
  if (auto checked = CheckKeyPair(certificates.front(), broker.key_pem); !checked)
    return checked.error().In("broker.certificates and broker.key");
  TokenFile token{name, *key, *bridge_key, *topics, std::move(broker), std::move(certificates)};
  if (checksum != TokenChecksum(token))
    return Invalid("the checksum does not match, so token, tokenKey or bridgeKey was changed or damaged");
  return token;
}

}  // namespace edgejobs
