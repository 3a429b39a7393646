#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/nodes/node_counts.h"

namespace edgejobs::core {

// The one writer of EdgeNodes' statuses. Others say what a status should hold, and this patches what differs,
// with one request at a time for each node.
//
// A revocation and a diagnosis are fenced by the resource version, since each answers one particular version
// of the EdgeNode.
class EdgeNodeStatusWriter {
 public:
  explicit EdgeNodeStatusWriter(Context& context) : context_(context) {}

  // From the watch. The others must be told only after this.
  void OnEdgeNode(const api::EdgeNodeSnapshot& snapshot);
  void OnEdgeNodeDeleted(const std::string& node);

  // What the status holds, or is about to.
  const EdgeNodeStatus& Latest(const std::string& node) const;
  void SetPresence(const std::string& node, EdgeNodeStatus status);
  const Shared<api::NodeInventory>& LatestInventory(const std::string& node) const;
  void SetInventory(const std::string& node, Shared<api::NodeInventory> inventory);
  // A fleet has few different lists, so its nodes share them.
  Shared<std::vector<std::string>> ShareCapabilities(const std::vector<std::string>& capabilities);
  void ForgetPresence(const std::string& node);
  // Counts messages that were over the node's budget.
  void AddDrops(const std::string& node, int64_t count);
  // Unset leaves the field as it is.
  void SetRevoked(const std::string& node, std::optional<bool> revoked);
  // A merge patch for `status.diagnosis`. It is dropped if the EdgeNode changes first.
  void SetDiagnosis(const std::string& node, Json diagnosis);

  // Each starts the writes of its kind that there is room for.
  void WriteRevocations();
  void WriteDiagnoses();
  void WritePresence();
  void OnPatched(const std::string& node, const Result<>& patched);
  Instant NextWake() const;

  // Of the enrolled nodes, as their statuses show them.
  NodeCounts Count() const;

 private:
  struct Entry {
    std::string resource_version;
    // These two are nearly always equal, and then share their memory.
    std::shared_ptr<const EdgeNodeStatus> stored;
    std::shared_ptr<const EdgeNodeStatus> presence;  // Null until we know better than `stored`.
    // Apart from those, so that a rollout's new inventories cost no copy of each status.
    Shared<api::NodeInventory> stored_inventory;
    Shared<api::NodeInventory> inventory;  // It counts while `presence` does.
    std::optional<bool> revoked;
    bool fence_spent = false;  // The EdgeNode is past `resource_version`, and the watch is yet to show that.
  };
  struct Request {
    std::string resource_version;  // The latest that the watch had shown.
    bool fenced = false;
    // These three are for a write of presence.
    EdgeNodeStatus before;
    EdgeNodeStatus after;
    Shared<api::NodeInventory> inventory;
  };

  // The entry's own, if one of its two is equal.
  static std::shared_ptr<const EdgeNodeStatus> Share(const Entry& entry, EdgeNodeStatus status);
  EdgeNodeStatus Wanted(const Entry& entry) const;
  static bool RevocationDiffers(const Entry& entry);
  static bool PresenceDiffers(const Entry& entry);
  void Enqueue(const std::string& node, const Entry& entry);
  void EnqueueInventory(const std::string& node);
  void WriteFrom(std::set<std::string>& queue);
  size_t CountInFlight(bool fenced) const;
  bool HasRoomForFenced() const;
  void Start(const std::string& node, Request request, Json patch);
  void LogChanges(const std::string& node, const EdgeNodeStatus& before, const EdgeNodeStatus& after);

  Context& context_;
  std::unordered_map<std::string, Entry> entries_;
  std::map<std::vector<std::string>, Shared<std::vector<std::string>>> capabilities_;
  std::map<std::string, Json> diagnoses_;
  std::map<std::string, Request> in_flight_;
  std::set<std::string> revocation_queue_;
  Instant fenced_retry_at_;
  std::set<std::string> presence_queue_;
  int presence_failures_ = 0;
  Instant presence_retry_at_;
  std::set<std::string> inventory_queue_;  // Those of which nothing else differs.
  Instant second_began_;
  size_t queued_this_second_ = 0;
  Instant burst_ends_at_;
};

}  // namespace edgejobs::core
