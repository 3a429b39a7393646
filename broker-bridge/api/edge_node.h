#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker-bridge/api/selector.h"
#include "broker-bridge/api/status.h"
#include "broker-bridge/api/window.h"
#include "common/base/json.h"
#include "common/crypto/keys.h"
#include "common/protocol/inventory.h"
#include "common/protocol/messages.h"

namespace edgejobs::api {

inline constexpr std::string_view kEdgeNodeApiVersion = "edgejobs.io/v1";
inline constexpr std::string_view kEdgeLabel = "node-role.kubernetes.io/edge";

// From this share on, a disk counts as full.
inline constexpr int64_t kFullDiskPercent = 95;

struct NodeTimeZone {
  std::string name;
  UtcOffset utc_offset;  // Null if the database has no such zone.
};

// An EdgeNode whose key is valid.
struct EdgeNode {
  std::string name;
  PublicKey key;
  Labels labels;
  std::shared_ptr<const NodeTimeZone> time_zone;  // Null if it has none.

  bool HasTimeZone() const { return time_zone && time_zone->utc_offset; }
};

// The start of the node's key, which is enough to tell its device from a replacement.
inline std::string KeyTag(const EdgeNode& node) { return node.key.ToText().substr(0, kKeyTagBytes); }

// `status.inventory`.
struct NodeInventory {
  Shared<protocol::Inventory> content;  // Always set.
  std::vector<WallTime> since;       // For each target: when the bridge learnt of its version and its health.
  std::vector<std::string> matched;  // The ids of plans' revisions that it has matched without a job's help.
  WallTime unknown_change_at;  // When its last change was first heard of, if the cluster never had that job.

  bool operator==(const NodeInventory&) const = default;
};

struct EdgeNodeStatus {
  bool online = false;
  bool revoked = false;
  bool shared_join_file = false;
  std::optional<WallTime> since;  // The times are whole seconds.
  std::string version;
  std::string architecture;
  std::string signing_key;
  std::optional<WallTime> certificate_expiry;
  Shared<std::vector<std::string>> capabilities;  // Unset if there are none.
  int64_t dropped_messages = 0;                   // Those that were over its budget.
  std::optional<WallTime> last_drop_time;
  std::string authority;  // The CA of that certificate, if the bridge has had reason to ask.

  bool operator==(const EdgeNodeStatus&) const = default;
};

// An EdgeNode as the API server had it at one moment.
struct EdgeNodeSnapshot {
  std::string name;
  std::string resource_version;
  bool deleting = false;
  Result<EdgeNode> node;
  EdgeNodeStatus status;
  Shared<NodeInventory> inventory;
  std::optional<StringMap> diagnosis_requests;             // Unset if the status has no diagnosis.
  std::map<std::string, protocol::Diagnose> log_requests;  // Those of them that are for logs.
};

struct Revocation {
  std::string name;
  std::string node;
  std::string key;  // As PublicKey::ToText gives it. An observer's has none, and is for the broker alone.
  std::string observer;
};

// What an EdgeNode is created from.
struct NewNode {
  std::string name;
  PublicKey key;
  Labels labels;
  std::string time_zone;
  StringMap annotations;
};

Json WriteEdgeNode(NewNode node);
Result<EdgeNode> ReadEdgeNode(JsonView edge_node);
EdgeNodeStatus ReadEdgeNodeStatus(JsonView edge_node);
// That of an earlier device reads as none.
Shared<NodeInventory> ReadNodeInventory(JsonView edge_node);
EdgeNodeSnapshot ReadEdgeNodeSnapshot(JsonView edge_node);
Revocation ReadRevocation(JsonView revocation);

// Each target with its `since`.
Json WriteTargets(const NodeInventory& inventory);
// A merge patch for an EdgeNode's status. Only one that is fenced by a `resource_version` sets `revoked`.
Json EdgeNodeStatusPatch(const EdgeNodeStatus& status, std::string_view resource_version = {});
// Makes such a patch set the inventory too, or remove it. `key` is the KeyTag of the device that reported it.
void AddInventory(const Shared<NodeInventory>& inventory, const std::string& key, Json& patch);

// An EdgeNode's `status.diagnosis`, by which `kubectl edgejobs diagnose` and the bridge talk. Each asker has
// a key of its own in `requests`, whose value goes through these states. The answer stands beside them.

inline constexpr std::string_view kDiagnosisRequested = "Requested";
inline constexpr std::string_view kDiagnosisAsked = "Asked";
inline constexpr std::string_view kDiagnosisAnswered = "Answered";

// A merge patch for the status. Null removes the diagnosis. `resource_version`, if given, is the fence.
Json DiagnosisPatch(const Json& diagnosis, std::string_view resource_version = {});

}  // namespace edgejobs::api
