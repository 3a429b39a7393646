#pragma once

#include <memory>
#include <stop_token>
#include <thread>

#include "common/base/files.h"
#include "common/base/time.h"
#include "common/mqtt/route.h"

namespace edgejobs::mqtt {

// Carries one connection for Paho, on a route that Paho would not follow by itself:
// - It tries one address of a name, and prefers IPv4 even on a device that has none.
// - Before 1.3.14 it obeys http_proxy and https_proxy, knows nothing of no_proxy, and has no option to
//   connect directly.
// - It asks a proxy for an IPv6 address in a form that is not valid, and hides why a proxy refuses.
// So we open the route, and Paho is told that its proxy is a port on loopback. TLS stays between Paho and the
// broker. The port closes at its first caller, who must show a password that only Paho was given.
class Relay {
 public:
  // Null if the route needs none. Blocks while it opens the route, until `timeout` ends or a stop is
  // requested.
  static Result<std::unique_ptr<Relay>> OpenIfNeeded(const Route& route, Duration timeout,
                                                     const std::stop_token& stop);

  Relay(Descriptor broker, Descriptor listener, Proxy proxy)
      : broker_(std::move(broker)), listener_(std::move(listener)), proxy_(std::move(proxy)) {}
  // Passes on what Paho has written. If the broker may not be reading, shut its socket down first.
  ~Relay();

  const Proxy& AsProxy() const { return proxy_; }
  const Descriptor& BrokerSocket() const { return broker_; }

  // Waits for Paho, which must be connecting by now, and starts to copy in both directions.
  Result<> Serve(Duration timeout, const std::stop_token& stop);

 private:
  Descriptor broker_;
  Descriptor listener_;
  Descriptor paho_;
  Proxy proxy_;
  std::thread upward_;
  std::thread downward_;
};

}  // namespace edgejobs::mqtt
