#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker-bridge/api/selector.h"
#include "broker-bridge/api/status.h"
#include "common/base/json.h"
#include "common/crypto/keys.h"

namespace edgejobs::api {

inline constexpr std::string_view kEdgeNodeApiVersion = "edgejobs.io/v1";
inline constexpr std::string_view kEdgeLabel = "node-role.kubernetes.io/edge";

// An enrolled device.
struct EdgeNode {
  std::string name;
  PublicKey key;
  Labels labels;
};

// The start of the device's key, which is enough to tell it from its replacement.
inline std::string KeyTag(const EdgeNode& device) { return device.key.ToText().substr(0, kKeyTagBytes); }

// An EdgeNode's status.
struct EdgeNodeStatus {
  bool online = false;
  std::string since;
  std::string version;
  std::string architecture;
  std::string signing_key;
  std::string certificate_expiry;
  bool shared_join_file = false;
  std::vector<std::string> capabilities;

  bool operator==(const EdgeNodeStatus&) const = default;
};

Result<EdgeNode> ReadEdgeNode(JsonView edge_node);
EdgeNodeStatus ReadEdgeNodeStatus(JsonView edge_node);
// A merge patch for an EdgeNode's status.
Json EdgeNodeStatusPatch(const EdgeNodeStatus& status);

// An EdgeNode's `status.diagnosis`, by which `kubectl edgejobs diagnose` and the bridge talk. Each asker has
// a key of its own in `requests`, whose value goes through these states. The answer stands beside them.

inline constexpr std::string_view kDiagnosisRequested = "Requested";
inline constexpr std::string_view kDiagnosisAsked = "Asked";
inline constexpr std::string_view kDiagnosisAnswered = "Answered";

// A merge patch for the status. Null removes the diagnosis. `resource_version`, if given, is the fence.
inline Json DiagnosisPatch(const Json& diagnosis, std::string_view resource_version = {}) {
  Json patch = Json::Object({{"status", Json::Object({{"diagnosis", diagnosis}})}});
  if (!resource_version.empty()) patch.Set("metadata", Json::Object({{"resourceVersion", resource_version}}));
  return patch;
}

}  // namespace edgejobs::api
