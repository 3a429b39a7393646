#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/crypto.h"
#include "common/mqtt/broker_access.h"
#include "common/protocol/topics.h"
#include "common/result.h"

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

// An error names the cause and quotes no secret.
Result<JoinFile> ParseJoinFile(std::string_view bytes);

// ParseJoinFile on a file, with its path in any error.
Result<JoinFile> ReadJoinFile(const std::string& path);

}  // namespace edgejobs
