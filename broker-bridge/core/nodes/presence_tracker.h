#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/nodes/duplicate_agent_detector.h"
#include "broker-bridge/core/nodes/edge_node_status_writer.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// Which enrolled nodes are online, as far as their presence tells.
//
// Presence can be replayed. The first that is heard of a node is believed, and so is a later one of the same
// process, so a fleet that reconnects needs no pings. Any other counts only once its process has echoed a
// nonce.
class PresenceTracker {
 public:
  enum class Change { kNone, kStale, kConnected, kLeft };

  PresenceTracker(Context& context, EdgeNodeStatusWriter& statuses)
      : context_(context), statuses_(statuses) {}

  void Track(const std::string& node);
  void Forget(const std::string& node);

  bool IsOnline(const std::string& node) const { return OfOnline(node) != nullptr; }
  // The presence that is believed, or null if the node is not online.
  const protocol::Presence* OfOnline(const std::string& node) const;
  // When a new agent process has last announced itself. The node is online only once that has answered a
  // ping.
  Instant AnnouncedAt(const std::string& node) const { return states_.at(node).announced_at; }
  // Whether the node is online, and its agent has the capability.
  bool Can(const std::string& node, std::string_view capability) const;
  // With the presence that is believed.
  void ForEachOnline(const std::function<void(const std::string&, const protocol::Presence&)>& visit) const;

  Change OnPresence(const std::string& node, const protocol::Presence& presence);
  Change OnPong(const std::string& node, const protocol::Pong& pong);

  // Nobody is online until heard from again. The statuses stay until a node has had its time to speak.
  void OnBrokerChanged();

  // Asks a node that is not online to speak. Several jobs that want it share one ping.
  void Ping(const std::string& node);

  // As many as the outbox has space for.
  void SendPings();
  bool HasUnsentPings(Instant asked_by) const { return ping_at_.Earliest() <= asked_by; }

  // Ends reports of shared join files that are no longer borne out.
  void Advance();

  // Marks offline, and returns, a node that has missed its presence too often.
  std::optional<std::string> TakeSilent();

  Instant NextWake() const;

 private:
  // The broker holds a signed will, and may send it while its connection lives.
  enum class Will { kUnsent, kSent, kDisproved };

  struct State {
    bool online = false;
    bool shown = false;         // Whether we know better than the status that the EdgeNode had.
    Will will = Will::kUnsent;  // That of the believed connection.
    std::optional<protocol::Presence> believed;
    Shared<std::vector<std::string>> capabilities;  // Taken out of `believed`, to share their memory.
    DuplicateAgentDetector duplicates;
    std::optional<Instant> pinged_at;
    Instant announced_at;  // When a process that is not believed yet last said that it is online.

    // How long the node may be silent.
    Duration SilenceMax() const;
  };

  Change OnWill(const std::string& node, State& state, const protocol::Presence& will);
  Change Believe(const std::string& node, State& state, const protocol::Presence& presence);
  void Remember(State& state, const protocol::Presence& presence);
  void SchedulePing(const std::string& node, const State& state);
  void ExpectPresence(const std::string& node, const State& state);
  void Show(const std::string& node, State& state);

  Context& context_;
  EdgeNodeStatusWriter& statuses_;
  std::unordered_map<std::string, State> states_;
  Schedule<std::string> silent_at_;
  Schedule<std::string> ping_at_;
  Schedule<std::string> shared_until_;
};

}  // namespace edgejobs::core
