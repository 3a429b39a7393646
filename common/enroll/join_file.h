#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/crypto/keys.h"
#include "common/flags/settings.h"
#include "common/mqtt/broker_access.h"
#include "common/protocol/topics.h"

namespace edgejobs {

// All that a device needs to take part. It is a secret. docs/tasks/enrollment.md gives the format.
struct JoinFile {
  std::string node;  // Passes IsObjectName.
  mqtt::BrokerAccess broker;
  protocol::Topics topics;
  PrivateKey node_key;
  std::vector<PublicKey> bridge_keys;  // At least one; the newest is last.
};

std::string FormatJoinFile(const JoinFile& join);

// A join file as it is written. If the device made its own keys, `node_key` and `broker.key_pem` are empty.
struct JoinDocument {
  std::string node;
  mqtt::BrokerAccess broker;
  protocol::Topics topics;
  PublicKey public_key;
  std::optional<PrivateKey> node_key;
  std::vector<PublicKey> bridge_keys;
};

std::string FormatJoinDocument(const JoinDocument& join);

// An error names the cause and quotes no secret.
Result<JoinDocument> ParseJoinDocument(std::string_view bytes);

// The section `broker`, which a token has too. The first gives the section.
Settings& DeclareBroker(Settings& file, mqtt::BrokerAccess& access);
Json WriteBroker(const mqtt::BrokerAccess& access);

// Where a device keeps the join file that a token has brought it.
inline std::string OwnJoinPath(const std::string& state_directory) { return state_directory + "/join.yaml"; }

// If the file holds no keys, this adds those that the device keeps in `state_directory`. If it is a token or
// is missing, the device's own join file counts. With a token and no such file, it fails with kUnavailable.
Result<JoinFile> ReadJoinFileWithKeys(const std::string& path, const std::string& state_directory);

}  // namespace edgejobs
