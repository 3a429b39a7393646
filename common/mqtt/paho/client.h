#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/mqtt/client.h"
#include "common/mqtt/paho/socket.h"
#include "common/mqtt/route.h"

namespace edgejobs::mqtt {

// Everything that one connection is made from.
struct ConnectParameters {
  ClientSettings settings;
  Route route;
  bool mqtt5 = true;  // Otherwise 3.1.1.
  std::optional<Publication> will;
};

// What a broker says of itself in MQTT 5.
struct BrokerLimits {
  bool retain = true;
  size_t unacknowledged_max = SIZE_MAX;
  size_t packet_bytes_max = SIZE_MAX;
  Duration keep_alive{};  // Zero if it takes ours.
};

// The adapter for Paho: one client, good for one connection. Any call may block, because all clients in a
// process share one lock, which Paho holds while it resolves a name or calls an observer. So keep it off the
// event loop.
class PahoClient {
 public:
  // Paho searches all of them for each new publication, so more would cost more than they gain. These fill a
  // round trip of 100 ms at 10,000 messages a second.
  static constexpr size_t kUnacknowledgedMax = 1024;

  // Called on any thread, until the client is destroyed. The codes are those of reason_codes.h.
  class Observer {
   public:
    virtual ~Observer() = default;
    // Answers Connect, Subscribe or Unsubscribe.
    virtual void OnAnswer(int code) = 0;
    // Just before the answer that accepts an MQTT 5 connection.
    virtual void OnLimits(const BrokerLimits& limits) = 0;
    virtual void OnPublished(int code, const std::string& topic) = 0;
    virtual void OnMessage(Publication publication) = 0;
    virtual void OnLost(int code) = 0;
  };

  // Starts to connect. `observer` must outlive the client.
  static Result<std::unique_ptr<PahoClient>> Connect(const ConnectParameters& parameters, Observer& observer);

  // Sends DISCONNECT, unless the socket was aborted.
  virtual ~PahoClient() = default;

  virtual void Subscribe(const std::string& filter) = 0;
  virtual void Unsubscribe(const std::string& filter) = 0;
  virtual void Publish(Publication publication) = 0;
  virtual PahoSocket& Socket() = 0;
};

}  // namespace edgejobs::mqtt
