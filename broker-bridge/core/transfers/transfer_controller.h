#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/run/run.h"
#include "broker-bridge/core/transfers/bandwidth.h"
#include "broker-bridge/core/transfers/peer_assignments.h"

namespace edgejobs::core {

// Answers the nodes that download or share under `spec.transfer`. A node has one grant for all its runs. Each
// run says whether its download may go on and from where, and this adds the rate or the peer.
class TransferController {
 public:
  // Null unless it is a stored run that is in memory.
  using FindRun = std::function<Run*(const protocol::RunRef&)>;

  TransferController(Context& context, Nodes& nodes, FindRun find_run)
      : context_(context), nodes_(nodes), find_run_(std::move(find_run)) {}

  void OnRequest(const std::string& node, protocol::TransferRequest request);
  // Call it after the jobs have advanced.
  void Advance();
  Instant NextWake() const;
  bool IsIdle() const { return states_.empty(); }

 private:
  struct State {
    protocol::TransferRequest request;
    std::optional<Instant> heard_at;
    bool owes_answer = false;
    protocol::TransferGrant sent;  // Without its nonce and its serial number.
    Instant sent_at;
  };
  // A grant in the making.
  struct Draft {
    protocol::TransferGrant grant;
    std::vector<Bandwidth::Limit> limits;
    std::vector<size_t> from_registry;  // Places in the grant's downloads.
    std::set<protocol::RunRef> with_peer;
    Instant wake = kNever;
  };

  bool IsFresh(const State& state) const;
  void TakeChanges();
  void Review(const std::string& node, State& state);
  void AddDownload(const std::string& node, const State& state, protocol::DownloadRequest download,
                   Draft& draft);
  void AddRates(const std::string& node, const State& state, Draft& draft);
  void Send(const std::string& node, State& state, protocol::TransferGrant grant);

  Context& context_;
  Nodes& nodes_;
  FindRun find_run_;
  Bandwidth bandwidth_{nodes_.cache};
  PeerAssignments peers_{context_, nodes_};
  std::map<std::string, State> states_;
  Schedule<std::string> review_at_;
  std::optional<Instant> began_at_;
  int64_t first_serial_ = 0;  // Random, so that another bridge's numbers are not taken for ours.
  int64_t next_serial_ = 0;
};

}  // namespace edgejobs::core
