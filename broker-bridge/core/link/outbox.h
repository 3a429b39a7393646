#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/core/effects.h"
#include "broker-bridge/core/jobs/secret_cache.h"
#include "broker-bridge/core/link/credit.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "common/protocol/topics.h"

namespace edgejobs::core {

// The engine's way to the broker. It shares each turn's credit between those who have something to send, and
// says how each message is to be signed and sealed. A message for many nodes waits with its sender, and is
// composed only when there is room for it.
class Outbox {
 public:
  // Numbers the publications.
  using Ticket = uint64_t;
  // Publishes one message, or says false if it has none.
  using Lane = std::function<bool()>;
  // Whether a run of any job with this kind and name needs the node to have its task. They all share one
  // topic.
  using IsWanted = std::function<bool(const std::string& node, const protocol::JobRef& namesake)>;

  Outbox(Effects& effects, const protocol::Topics& topics, bool retain, const NodeCache& nodes,
         const SecretCache& secrets)
      : effects_(effects), topics_(topics), retain_(retain), nodes_(nodes), secrets_(secrets) {}

  void SetSigner(std::shared_ptr<const PrivateKey> signer) { signer_ = std::move(signer); }
  const std::shared_ptr<const PrivateKey>& Signer() const { return signer_; }
  void OnBroker(bool up);

  // For a message to one node, which is repeated if it matters. It is dropped while the broker is down, and
  // if too many wait. It is signed with the newest key, unless another is given.
  void Enqueue(protocol::Message message, std::shared_ptr<const PrivateKey> signer = nullptr);
  // The same, with a text that only the node may read.
  void EnqueueSealed(protocol::Message message, std::string text);
  // Whoever enqueues for many nodes does so only while this holds.
  bool HasSpace() const;
  // As Enqueue, for what a node can draw at will. Only a few wait for each node, and they take no space.
  void Answer(protocol::Message message);
  // A cancel or a close that no run in memory will send. It waits for the broker, and runs take turns. If too
  // many wait it is dropped, and the node's next result draws another.
  void Dismiss(const std::string& node, const protocol::RunRef& run, bool close);

  // Each Advance of the engine is one turn.
  void BeginTurn(const Credit& credit);
  // For this turn only. Lanes send one message each, round-robin. One that can wait gets what room is left.
  void Offer(Lane lane, bool can_wait = false);
  void EndTurn(const IsWanted& is_wanted);

  // These two are for lanes. `bytes` is about the size of a task's spec. A task is sealed with its
  // `delivery`, or else with its job's credentials.
  Ticket Publish(protocol::Message message, size_t bytes = 0, std::string delivery = "");
  void Clear(std::string topic);
  // Whether the broker has it, or it was lost.
  bool HasLeft(Ticket ticket) const { return ticket <= left_; }

  // Whether the last turn ended with credit and messages to spare.
  bool WantsTurn() const { return wants_turn_; }
  bool IsIdle() const { return queued_.empty() && dismissals_.empty() && !dismissed_; }

 private:
  struct Lanes {
    std::vector<Lane> offered;
    size_t next = 0;  // It outlasts the turn, or a small credit would always go to the first.
  };
  struct Queued {
    Send send;
    bool is_answer = false;
  };
  struct Dismissed {
    std::string node;
    protocol::JobRef job;
  };

  void Serve(Lanes& lanes, const IsWanted& is_wanted);
  bool PublishQueued();
  bool PublishDismissal();
  void Emit(Effect effect, size_t bytes);
  bool HasCredit() const { return credit_.messages > 0 && credit_.bytes > 0; }

  Effects& effects_;
  const protocol::Topics& topics_;
  const bool retain_;
  const NodeCache& nodes_;
  const SecretCache& secrets_;
  std::shared_ptr<const PrivateKey> signer_;
  bool broker_up_ = false;

  std::deque<Queued> queued_;
  std::multiset<std::string> answered_;  // The node of each answer that waits.
  // For each run and node, whether it is a close.
  std::map<protocol::RunRef, std::map<std::string, bool>> dismissals_;
  size_t dismissal_count_ = 0;
  protocol::RunRef last_dismissed_run_;
  std::optional<Dismissed> dismissed_;  // Its retained task is cleared next.
  Lanes urgent_;
  Lanes unhurried_;

  Credit credit_;
  size_t turn_left_ = 0;  // The publications that this turn may still make.
  bool wants_turn_ = false;
  Ticket published_ = 0;
  Ticket left_ = 0;
};

}  // namespace edgejobs::core
