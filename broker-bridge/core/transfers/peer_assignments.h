#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/core/run/run_view.h"

namespace edgejobs::core {

// Which node serves which download, and the tickets that let it. A download hears of its peer only once the
// peer listens and holds the ticket.
class PeerAssignments {
 public:
  // A node's download for a run.
  using Key = std::pair<std::string, protocol::RunRef>;
  struct Answer {
    std::optional<protocol::Peer> peer;  // Nothing while all are busy, or the chosen one gets ready.
    std::string failed_peer;             // It has not got ready in time.
    Instant deadline = kNever;           // For that.
  };

  PeerAssignments(Context& context, const Nodes& nodes) : context_(context), nodes_(nodes) {}

  // Keeps the download's peer while that works, and else takes the least busy of `choices`.
  Answer Assign(const std::string& node, const protocol::DownloadRequest& download,
                const std::vector<std::string>& choices);
  // Ends the node's assignments, but for those of these runs.
  void KeepOnly(const std::string& node, const std::set<protocol::RunRef>& runs);

  std::vector<protocol::Ticket> TicketsOf(const std::string& peer) const;
  // The peer's tickets have gone out in the grant with this serial number.
  void OnTicketsSent(const std::string& peer, int64_t serial);
  void OnPeerHeard(const std::string& peer, int64_t held_serial, const std::vector<std::string>& addresses);
  bool AwaitsAnswerOf(const std::string& peer) const;

  // The nodes whose grant may have changed.
  std::set<std::string> TakeChanged() { return std::exchange(changed_, {}); }

 private:
  struct Assignment {
    std::string peer;
    protocol::Ticket ticket;
    Instant deadline;
    std::optional<int64_t> serial;       // Of the first grant that had the ticket.
    std::vector<std::string> addresses;  // Set once the peer is ready.
  };
  using Assignments = std::map<Key, Assignment>;

  const std::set<Key>& ServedBy(const std::string& peer) const;
  Assignments::iterator End(Assignments::iterator assignment);

  Context& context_;
  const Nodes& nodes_;
  Assignments assignments_;
  std::map<std::string, std::set<Key>> by_peer_;
  std::set<std::string> changed_;
};

}  // namespace edgejobs::core
