#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "tests/simulation/parts/process.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {

struct World;

// What a program gives its MQTT link. The handlers run in its process.
struct Client {
  Process& process;
  std::vector<std::string> filters;
  std::function<std::optional<Packet>()> make_will;
  std::function<void(bool up)> on_link;
  std::function<void(const Packet&)> on_packet;
  // The bytes that its line carries. Zero is no limit.
  size_t sends_per_second = 0;
  size_t receives_per_second = 0;
};

// One connection, which starts clean. Each side learns only later that it has closed.
struct Session {
  Client* client = nullptr;
  std::optional<Packet> will;
  std::function<void()> on_closed;
  bool open = true;
  Instant last_sent;  // These two keep each direction in order.
  Instant last_delivered;
  Instant last_acknowledged;
  size_t unacknowledged = 0;
};

// An MQTT broker and the network around it. It lets two bridges stay connected at once, which is harsher than
// a real one that evicts the first.
class Broker {
 public:
  explicit Broker(World& world) : world_(world) {}

  // Null during an outage.
  Session* Accept(Client& client, std::function<void()> on_closed);
  void Close(Session& session);
  // Returns when the line will have carried it, even if it is lost after that.
  Instant Publish(Session& from, const Packet& packet);
  void SendRetained(Session& to, std::string_view filter);

  // Retains the packet if it asks for that, and passes it to each subscriber.
  void Route(Packet packet);
  // Hands the packet to any one client, subscriber or not.
  void Misdeliver(const Packet& packet);
  void GoDown(Duration duration);
  void Wipe() { retained_.clear(); }

  const std::vector<Packet>& History() const { return history_; }
  const std::map<std::string, Packet>& Retained() const { return retained_; }
  bool IsQuiet() const { return in_flight_ == 0; }

 private:
  void Deliver(Session& to, const Packet& packet);
  void Carry(Session& session, Instant& last_arrival, size_t bytes_per_second, const Packet& packet,
             const Timeline::Event& arrive);

  World& world_;
  std::deque<Session> sessions_;
  std::map<std::string, Packet> retained_;
  std::vector<Packet> history_;
  Instant down_until_;
  size_t in_flight_ = 0;
};

// A program's side of MQTT. Once opened, it reconnects for as long as its process lives.
class Link {
 public:
  Link(World& world, Client client) : world_(world), client_(std::move(client)) {}

  void Open();
  bool IsUp() const { return session_ != nullptr && session_->open; }
  // `on_acknowledged` runs in the process, unless the connection ends first.
  void Publish(const Packet& packet, Timeline::Event on_acknowledged = nullptr);
  // Of those that were given an `on_acknowledged`.
  size_t Unacknowledged() const { return session_ != nullptr ? session_->unacknowledged : 0; }
  void FetchRetained(std::string_view filter);
  // Breaks the connection, and lets none be made for a while.
  void Cut(Duration duration);

 private:
  void Connect();
  void Retry();

  World& world_;
  Client client_;
  bool opened_ = false;
  Session* session_ = nullptr;
  Instant cut_until_;
};

}  // namespace edgejobs::simulation
