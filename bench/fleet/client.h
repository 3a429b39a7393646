#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/fleet/connection_pool.h"
#include "bench/fleet/packets.h"
#include "common/base/random.h"
#include "common/mqtt/client.h"

namespace edgejobs::bench {

// An MQTT connection that reconnects as mqtt::Client does, but costs one descriptor and no thread, so that
// a process can hold thousands. Once its loop has run, it must live for as long as its pool is served.
class Client {
 public:
  struct Settings {
    std::string client_id;
    mqtt::TlsClient tls;
    std::vector<std::string> filters;
  };

  Client(ConnectionPool& pool, Settings settings, mqtt::ClientHandlers handlers);

  // Dropped while the connection is down.
  void Publish(mqtt::Publication publication);

  // Whether it is connected, and the broker has acknowledged all that was published.
  bool IsIdle() const { return state_ == State::kUp && unacknowledged_ == 0; }
  // Whoever publishes in bulk must wait for this, or packet ids would repeat and publications be dropped.
  bool HasRoom() const;
  // How many publications the broker has acknowledged, on all connections so far.
  int64_t Acknowledged() const { return acknowledged_; }

 private:
  enum class State { kDown, kDialling, kGreeting, kUp };

  void Dial();
  void Serve();
  Result<> Exchange();
  void Greet();
  Result<> Receive();
  Result<> Handle(const Packet& packet);
  Result<> Flush();
  void OnDue();
  void Drop(std::string_view cause);
  uint16_t NextId();

  ConnectionPool& pool_;
  const Settings settings_;
  const mqtt::ClientHandlers handlers_;
  Random random_;
  size_t destination_;
  size_t failures_ = 0;
  int refusals_ = 0;  // Of its subscriptions, on this connection.

  State state_ = State::kDown;
  mqtt::Stream stream_;
  std::string received_;
  std::string unsent_;
  uint16_t last_id_ = 0;
  int64_t unacknowledged_ = 0;
  int64_t acknowledged_ = 0;
  DescriptorWatch watch_;
  Timer due_;  // By the state: the next attempt, the end of this one, or the next ping.
  Timer flush_;
};

}  // namespace edgejobs::bench
