#include "broker-bridge/core/transfers/peer_assignments.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

// Three messages each way, and the start of a server.
constexpr Duration kPeerStartMax = protocol::kGrantLifetime;

}  // namespace

const std::set<PeerAssignments::Key>& PeerAssignments::ServedBy(const std::string& peer) const {
  static const std::set<Key> kNone;
  const auto found = by_peer_.find(peer);
  return found == by_peer_.end() ? kNone : found->second;
}

PeerAssignments::Assignments::iterator PeerAssignments::End(Assignments::iterator assignment) {
  const std::string& peer = assignment->second.peer;
  changed_.insert(peer);
  by_peer_.at(peer).erase(assignment->first);
  if (by_peer_.at(peer).empty()) by_peer_.erase(peer);
  return assignments_.erase(assignment);
}

PeerAssignments::Answer PeerAssignments::Assign(const std::string& node,
                                                const protocol::DownloadRequest& download,
                                                const std::vector<std::string>& choices) {
  const Key key{node, download.run};
  auto found = assignments_.find(key);
  if (found != assignments_.end() && (std::ranges::count(download.failed_peers, found->second.peer) > 0 ||
                                      !nodes_.presence_tracker.IsOnline(found->second.peer))) {
    End(std::exchange(found, assignments_.end()));
  }
  if (found == assignments_.end()) {
    const std::string& peer = *std::ranges::min_element(
        choices, {}, [this](const std::string& name) { return ServedBy(name).size(); });
    if (ServedBy(peer).size() >= protocol::kTicketsMax) return {};
    by_peer_[peer].insert(key);
    found = assignments_.emplace(key, Assignment{peer}).first;
  }
  Assignment& assignment = found->second;
  const std::string asker = nodes_.cache.Find(node)->key.ToText();
  const auto is_listed = [&](const std::string& blob) {
    return std::ranges::count(assignment.ticket.blobs, blob) > 0;
  };
  if (assignment.ticket.key != asker || !std::ranges::all_of(download.blobs, is_listed)) {
    assignment = {assignment.peer, {asker, download.blobs}, context_.now.instant + kPeerStartMax};
    changed_.insert(assignment.peer);
  }
  const EdgeNode* peer = nodes_.cache.Find(assignment.peer);
  if (peer != nullptr && !assignment.addresses.empty())
    return {protocol::Peer{assignment.peer, peer->key.ToText(), assignment.addresses}};
  if (context_.now.instant < assignment.deadline) return {.deadline = assignment.deadline};
  Answer failure{.failed_peer = assignment.peer, .deadline = context_.now.instant};
  End(found);
  return failure;
}

void PeerAssignments::KeepOnly(const std::string& node, const std::set<protocol::RunRef>& runs) {
  auto assignment = assignments_.lower_bound({node, {}});
  while (assignment != assignments_.end() && assignment->first.first == node)
    assignment = runs.contains(assignment->first.second) ? std::next(assignment) : End(assignment);
}

std::vector<protocol::Ticket> PeerAssignments::TicketsOf(const std::string& peer) const {
  std::vector<protocol::Ticket> tickets;
  for (const Key& key : ServedBy(peer)) tickets.push_back(assignments_.at(key).ticket);
  return tickets;
}

void PeerAssignments::OnTicketsSent(const std::string& peer, int64_t serial) {
  for (const Key& key : ServedBy(peer)) {
    if (Assignment& assignment = assignments_.at(key); !assignment.serial) assignment.serial = serial;
  }
}

void PeerAssignments::OnPeerHeard(const std::string& peer, int64_t held_serial,
                                  const std::vector<std::string>& addresses) {
  for (const Key& key : ServedBy(peer)) {
    Assignment& assignment = assignments_.at(key);
    if (!assignment.serial || held_serial < *assignment.serial || addresses.empty()) continue;
    if (std::exchange(assignment.addresses, addresses) != addresses) changed_.insert(key.first);
  }
}

bool PeerAssignments::AwaitsAnswerOf(const std::string& peer) const {
  return std::ranges::any_of(ServedBy(peer),
                             [this](const Key& key) { return assignments_.at(key).addresses.empty(); });
}

}  // namespace edgejobs::core
