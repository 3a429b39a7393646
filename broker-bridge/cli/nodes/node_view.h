#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/api/edge_node.h"

// What `nodes` and `inventory` know about an enrolled node. Its texts come unfiltered from the cluster and
// from the device, so whoever shows them must make them printable.
namespace edgejobs::cli {

struct Problem {
  std::string code;  // For scripts.
  std::string text;
};

inline constexpr std::string_view kAnyProblem = "any";
inline constexpr auto kProblemCodes = std::to_array<std::string_view>(
    {"Unhealthy", "DiskFull", "NeverConnected", "CertificateExpiring", "CertificateExpired", "SharedJoinFile",
     "SendsTooMuch", "BadKey", "Revoked"});

struct EdgeNodeView {
  // Null if the node has none.
  const protocol::Inventory* Inventory() const { return inventory ? inventory->content.Get() : nullptr; }

  std::string name;
  api::Labels labels;
  std::string time_zone;
  bool revoked = false;
  std::optional<PublicKey> key;  // Unset if it is not valid.
  api::EdgeNodeStatus status;
  Shared<api::NodeInventory> inventory;
  // For an offline node: since when, or else since its enrollment.
  std::optional<WallTime> offline_since;
  std::vector<Problem> problems;
};

EdgeNodeView ViewOfEdgeNode(JsonView edge_node, WallTime now);
// Some come with time alone.
std::vector<Problem> ProblemsOf(const EdgeNodeView& node, WallTime now);

// What a node must be like to be listed. Each part that is set must hold.
struct NodeFilter {
  enum class Verdict { kNo, kUnknown, kYes };

  // Unknown if the node's inventory cannot tell, and nothing else rules the node out.
  Verdict Judge(const EdgeNodeView& node, WallTime now) const;
  bool NeedsInventory() const;

  std::string target;   // The node has it. It is also the one that `version` and `unhealthy` mean.
  std::string version;  // Without `target`, that of the node's default target. "?" is one that cannot say.
  bool unhealthy = false;
  std::vector<std::string> has_images;
  std::vector<std::string> lacks_images;
  Duration offline_for = -1s;  // Negative if it is not set, as is `disk_above`.
  int64_t disk_above = -1;
  bool online = false;
  std::string problem;  // A code, or kAnyProblem.
  std::string search;   // A part of its name, of a label's value, or of KEY=VALUE. Case does not matter.
};

}  // namespace edgejobs::cli
