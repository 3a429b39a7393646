#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker-bridge/core/nodes/inventory_pool.h"
#include "broker-bridge/core/nodes/presence_tracker.h"

namespace edgejobs::core {

// Keeps each node's inventory current, and knows how far it can be trusted.
//
// The broker can replay, and nothing on a device can put inventories in order. So one counts only if it rides
// on the result that ends a current run, or echoes a nonce. Any other hash only prompts that request.
class InventoryTracker {
 public:
  // The probes and the revisions of a node's plans.
  struct Request {
    protocol::ShowInventory message;
    std::string deliveries;  // To be sealed into it.
  };
  using RequestFor = std::function<Request(const std::string& node)>;

  InventoryTracker(Context& context, EdgeNodeStatusWriter& statuses, PresenceTracker& presence)
      : context_(context), statuses_(statuses), presence_(presence) {}

  // From the watch, before the status writer sees the snapshot.
  void OnEdgeNode(api::EdgeNodeSnapshot& snapshot);
  void OnJob(const protocol::JobRef& job);
  // The node has connected, left or been replaced.
  void Forget(const std::string& node);

  // After a presence or a pong that was not stale. Only a pong `is_fresh`.
  void OnPresence(const std::string& node, bool is_fresh);
  // `ends_run` says that the result was news to the current run.
  void OnFinalResult(const std::string& node, const protocol::InventoryNews& news, bool ends_run);
  // False if nobody asked for it.
  bool OnReport(const std::string& node, const protocol::InventoryReport& report);

  // These need an enrolled node. Find gives null if its present device has reported none.
  const protocol::Inventory* Find(const std::string& node) const;
  const api::NodeInventory* Stored(const std::string& node) const;
  // The name that the node has for a job's target, as far as is known.
  std::string_view TargetOn(const std::string& node, const std::string& target) const;
  bool HasMatched(const std::string& node, const std::string& revision_id) const;
  // Records that the node has matched the revision. Earlier records stay while `is_current` holds of them.
  void NoteMatch(const std::string& node, const std::string& revision_id,
                 const std::function<bool(const std::string& revision_id)>& is_current);
  // Whether its EdgeNode says that it is online, though it has not been heard since the broker came up.
  bool IsUnheard(const std::string& node) const;

  // Whether the node may have something else by now. It is being asked.
  bool IsInDoubt(const std::string& node) const;
  // Whether it has lately echoed a nonce for its inventory, and has ended no run since.
  bool IsProven(const std::string& node) const;
  // Asks an online node, unless that is under way.
  void Ask(const std::string& node);

  // Rises whenever an inventory, or the trust in it, has changed.
  uint64_t Changes() const { return changes_; }

  // Sends as many requests as the outbox has space for.
  void Advance(const RequestFor& request_for);
  Instant NextWake() const;

 private:
  // Only a node that is being asked, or has lately answered, has one.
  struct Inquiry {
    std::string nonce;  // Empty once it is answered.
    bool in_doubt = false;
    int sends = 0;
    Instant answered_at;
  };

  bool Knows(const std::string& node, const std::string& hash) const;
  void Doubt(const std::string& node);
  void Take(const std::string& node, const Shared<protocol::Inventory>& inventory);
  void Store(const std::string& node, Shared<api::NodeInventory> inventory);
  WallTime UnknownSince(const std::string& change);

  Context& context_;
  EdgeNodeStatusWriter& statuses_;
  PresenceTracker& presence_;
  InventoryPool pool_;
  std::unordered_map<std::string, Inquiry> inquiries_;
  Schedule<std::string> ask_at_;
  // By JobTag: zero for a job that the cluster has had, or else when a node first told of it.
  std::unordered_map<std::string, WallTime> jobs_;
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
