#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "common/mqtt/broker_access.h"
#include "common/mqtt/queues.h"

namespace edgejobs::mqtt {

struct ClientSettings {
  BrokerAccess broker;
  std::string client_id;
  std::vector<std::string> filters;  // Subscribed to on each connect.
  Duration keep_alive = 60s;
  // The connection counts as dead once the broker owes an answer and nothing at all has come for this long.
  // While connecting it gets twice as long.
  Duration silence_max = 10s;
  int64_t publishes_per_second = 0;  // Zero is no limit.
  // Coming up and being evicted are routine, and are logged only for debugging. `on_down` also comes whenever
  // all addresses have failed.
  bool is_brief = false;
};

// All are called on the event loop, and never from inside a call to the client.
struct ClientHandlers {
  // Before each attempt to connect, for that connection's last will. May be unset.
  std::function<Publication()> make_will;
  // Once the broker has granted every filter. Messages come only between this and on_down.
  std::function<void()> on_up;
  std::function<void()> on_down;
  // A payload over protocol::kMessageBytesMax is withheld by the broker, or cut to one byte over that.
  std::function<void(const Publication&)> on_message;
  // Before each attempt, after make_will, to change the certificate and the CA in a copy of the settings. May
  // be unset.
  std::function<void(BrokerAccess&)> pick_certificates;
  // After CurrentLoad, once the broker has acknowledged a good part of what waited. May be unset.
  std::function<void()> on_acknowledged;
};

// How busy the connection is. All is zero while there is none.
struct Load {
  size_t window = 0;   // How many publications may be unacknowledged at once.
  size_t waiting = 0;  // The publications that are queued or unacknowledged.
  size_t waiting_bytes = 0;
  bool has_backlog = false;  // Something has arrived that on_message has not been given.
};

// Why the broker refused the latest publication on a topic. Only MQTT 5 tells.
using Refusals = std::map<std::string, std::string>;

// How a client is doing at one moment.
struct ClientStatus {
  bool up = false;
  bool mqtt5 = false;
  std::string route;
  std::string failure;  // Why it is down, and what to do. Empty until that is known.
  Refusals refusals;    // Of this connection.
};

// A connection to the broker that reconnects by itself, with backoff and jitter, and logs why it is down. It
// uses QoS 1 and a clean start. Delivery is best effort: the protocol repeats whatever matters. Only for use
// on the loop's thread.
class Client {
 public:
  // Fails on bad settings only, and connects in the background.
  static Result<std::unique_ptr<Client>> Open(EventLoop& loop, ClientSettings settings,
                                              ClientHandlers handlers);

  // Sends what is queued and then the last will, as far as that takes under a second. Calls no handler.
  virtual ~Client() = default;

  // Never blocks. It is dropped while the client is down, when the client goes down, and when the queue is
  // full. Publications keep their order.
  virtual void Publish(Publication publication) = 0;
  virtual Load CurrentLoad() = 0;

  // Asks once for the retained messages that match `filter`, without staying subscribed. Whatever is
  // published there meanwhile comes too, with `retained` false. Does nothing while the client is down.
  virtual void FetchRetained(const std::string& filter) = 0;

  virtual ClientStatus Status() const = 0;
};

}  // namespace edgejobs::mqtt
