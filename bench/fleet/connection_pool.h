#pragma once

#include <deque>
#include <vector>

#include "bench/fleet/poller.h"
#include "common/mqtt/broker_access.h"
#include "common/mqtt/netcheck/stream.h"

namespace edgejobs::bench {

// What all of a process's clients share: the way to the broker, and the turns to connect.
class ConnectionPool {
 public:
  struct Line {
    mqtt::Address address;
    mqtt::SocketAddress socket_address;
  };

  // Takes mqtts:// and mqtt:// addresses, and goes through no proxy. The loop must outlive it.
  static Result<std::unique_ptr<ConnectionPool>> Open(EventLoop& loop, const mqtt::BrokerAccess& broker);

  // Calls `connect` later, once few enough others are connecting. Each turn is ended with EndTurn.
  void AwaitTurn(std::function<void()> connect);
  void EndTurn();

  // Clients spread over the addresses by counting on from a number of their own.
  const Line& LineAt(size_t number) const { return lines_[number % lines_.size()]; }
  size_t LineCount() const { return lines_.size(); }

  // Logs why a client is not connected, unless another did so just now.
  void NoteTrouble(std::string_view client_id, const Line& line, std::string_view cause);

  const mqtt::BrokerAccess& Broker() const { return broker_; }
  const mqtt::TlsClient& Trust() const { return trust_; }
  Poller& Sockets() { return poller_; }

 private:
  ConnectionPool(EventLoop& loop, mqtt::BrokerAccess broker, mqtt::TlsClient trust);
  void GiveTurns();

  const mqtt::BrokerAccess broker_;
  const mqtt::TlsClient trust_;
  Poller poller_;
  std::vector<Line> lines_;
  std::deque<std::function<void()>> waiting_;
  size_t connecting_ = 0;
  Timer turns_;
  Instant quiet_until_;
};

}  // namespace edgejobs::bench
