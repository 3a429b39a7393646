#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/mqtt/address.h"
#include "common/mqtt/broker_access.h"

namespace edgejobs::mqtt {

// An HTTP CONNECT proxy.
struct Proxy {
  Endpoint endpoint;
  std::string credentials;  // Percent-encoded "user:password@", or empty. Never logged.

  std::string WithCredentials() const { return credentials + endpoint.ToText(); }
};

// The way to one of a broker's addresses.
struct Route {
  Address address;
  std::optional<Proxy> proxy;

  const Endpoint& FirstHop() const { return proxy ? proxy->endpoint : address.endpoint; }
  // For the log.
  std::string ToText() const;
};

// A route for each address. The proxy is `broker.proxy`, or else what https_proxy (for TLS) or http_proxy
// names, in either case of letters. Hosts in no_proxy have none, and loopback takes none from the
// environment.
Result<std::vector<Route>> PlanRoutes(const BrokerAccess& broker);

// Whether a no_proxy list covers `endpoint`. It takes "*", domains, addresses, either with a port, and CIDR
// blocks.
bool IsExempt(const Endpoint& endpoint, std::string_view no_proxy);

}  // namespace edgejobs::mqtt
