#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/crypto/keys.h"

// The keys that a device makes for itself, and the request that carries their public halves to `enroll`.
namespace edgejobs {

struct DeviceKeys {
  PrivateKey node_key;
  std::string tls_key_pem;
};

std::string DeviceKeysPath(const std::string& state_directory);

// Those in the state directory. It makes new ones there if there are none, or if `renew` is set.
Result<DeviceKeys> DeviceKeysIn(const std::string& state_directory, bool renew);

Result<DeviceKeys> MakeDeviceKeys();
std::string FormatDeviceKeys(const DeviceKeys& keys);
// Fails with kNotFound if there is no such file.
Result<DeviceKeys> ReadDeviceKeys(const std::string& path);

struct JoinRequest {
  std::string node;  // Passes IsObjectName.
  PublicKey node_key;
  std::string tls_key;  // In DER.
};

// It holds no secret, and is signed with the node's key.
Result<std::string> FormatJoinRequest(const std::string& node, const DeviceKeys& keys);
Result<JoinRequest> ParseJoinRequest(std::string_view bytes);

// The error says what a node's name may be.
Result<> CheckNodeName(std::string_view name);

}  // namespace edgejobs
