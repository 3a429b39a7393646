#pragma once

#include <optional>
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

// An EdgeNode whose key is valid.
struct EdgeNode {
  std::string name;
  PublicKey key;
  Labels labels;
};

// The start of the node's key, which is enough to tell its device from a replacement.
inline std::string KeyTag(const EdgeNode& node) { return node.key.ToText().substr(0, kKeyTagBytes); }

struct EdgeNodeStatus {
  bool online = false;
  std::string since;
  std::string version;
  std::string architecture;
  std::string signing_key;
  std::string certificate_expiry;
  bool shared_join_file = false;
  std::vector<std::string> capabilities;
  bool revoked = false;
  int64_t dropped_messages = 0;  // Those that were over its budget.
  std::string last_drop_time;

  bool operator==(const EdgeNodeStatus&) const = default;
};

// An EdgeNode as the API server had it at one moment.
struct EdgeNodeSnapshot {
  std::string name;
  std::string resource_version;
  bool deleting = false;
  Result<EdgeNode> node;
  EdgeNodeStatus status;
  std::optional<StringMap> diagnosis_requests;  // Unset if the status has no diagnosis.
};

struct Revocation {
  std::string name;
  std::string node;
  std::string key;  // As PublicKey::ToText gives it. An observer's has none, and is for the broker alone.
};

Result<EdgeNode> ReadEdgeNode(JsonView edge_node);
EdgeNodeStatus ReadEdgeNodeStatus(JsonView edge_node);
EdgeNodeSnapshot ReadEdgeNodeSnapshot(JsonView edge_node);
Revocation ReadRevocation(JsonView revocation);

// A merge patch for an EdgeNode's status. Only one that is fenced by a `resource_version` sets `revoked`.
Json EdgeNodeStatusPatch(const EdgeNodeStatus& status, std::string_view resource_version = {});

// An EdgeNode's `status.diagnosis`, by which `kubectl edgejobs diagnose` and the bridge talk. Each asker has
// a key of its own in `requests`, whose value goes through these states. The answer stands beside them.

inline constexpr std::string_view kDiagnosisRequested = "Requested";
inline constexpr std::string_view kDiagnosisAsked = "Asked";
inline constexpr std::string_view kDiagnosisAnswered = "Answered";

// A merge patch for the status. Null removes the diagnosis. `resource_version`, if given, is the fence.
Json DiagnosisPatch(const Json& diagnosis, std::string_view resource_version = {});

}  // namespace edgejobs::api
