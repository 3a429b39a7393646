#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/crypto/keys.h"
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

// If the file holds no keys, this adds those that the device keeps in `state_directory`.
Result<JoinFile> ReadJoinFileWithKeys(const std::string& path, const std::string& state_directory);

}  // namespace edgejobs
