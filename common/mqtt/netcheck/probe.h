#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "common/base/files.h"
#include "common/base/time.h"
#include "common/mqtt/broker_access.h"
#include "common/mqtt/netcheck/stream.h"
#include "common/mqtt/route.h"

namespace edgejobs::mqtt {

// In the order in which a connection passes them.
enum class Stage { kDns, kTcp, kProxy, kTls };

// Where a route is blocked, and what to do about it.
struct RouteFailure {
  Stage stage;
  std::string text;
  TlsAlert alert = TlsAlert::kNone;
};

// Paho reports a bad name, a closed port and a bad certificate all alike. This walks the route again,
// through DNS, TCP, the proxy and TLS, and says what is in the way and what to do. It gives nothing
// if the way is clear, or once a stop is requested. Blocks for up to ten seconds.
std::optional<RouteFailure> DiagnoseRoute(const Route& route, const BrokerAccess& broker,
                                          const std::stop_token& stop);

// Walks the route up to where TLS would begin, trying each address of its first hop. Gives the socket, which
// does not block, or else what is in the way.
Result<Descriptor> OpenRoute(const Route& route, Duration timeout, const std::stop_token& stop);

}  // namespace edgejobs::mqtt
