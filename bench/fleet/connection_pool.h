#pragma once

#include <deque>
#include <vector>

#include "common/async/event_loop.h"
#include "common/mqtt/broker_access.h"
#include "common/mqtt/netcheck/stream.h"

namespace edgejobs::bench {

// What all of a process's clients share: the way to the broker, and a limit on how many connect at once.
class ConnectionPool {
 public:
  struct Destination {
    mqtt::Address address;
    mqtt::SocketAddress socket_address;
  };

  // Takes mqtts:// and mqtt:// addresses, and goes through no proxy. The loop must outlive it.
  static Result<std::unique_ptr<ConnectionPool>> Open(EventLoop& loop, const mqtt::BrokerAccess& broker);

  // Calls `connect` later, once few enough others are connecting. Call EndConnecting when that attempt has
  // ended.
  void QueueConnect(std::function<void()> connect);
  void EndConnecting();

  // Clients spread over the addresses by counting on from a number of their own.
  const Destination& DestinationAt(size_t number) const {
    return destinations_[number % destinations_.size()];
  }
  size_t DestinationCount() const { return destinations_.size(); }

  // Logs why a client is not connected, unless another did so just now.
  void LogFailure(std::string_view client_id, const Destination& destination, std::string_view cause);

  const mqtt::BrokerAccess& Broker() const { return broker_; }
  const mqtt::TlsClient& Trust() const { return trust_; }
  EventLoop& Loop() const { return loop_; }

 private:
  ConnectionPool(EventLoop& loop, mqtt::BrokerAccess broker, mqtt::TlsClient trust);
  void StartQueued();

  const mqtt::BrokerAccess broker_;
  const mqtt::TlsClient trust_;
  EventLoop& loop_;
  std::vector<Destination> destinations_;
  std::deque<std::function<void()>> waiting_;
  size_t connecting_ = 0;
  Timer start_queued_;
  Instant quiet_until_;
};

// Lets this process and its children open as many files as the system allows, and says how many that is.
int64_t RaiseDescriptorLimit();

}  // namespace edgejobs::bench
