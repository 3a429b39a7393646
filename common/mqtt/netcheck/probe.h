#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "common/base/files.h"
#include "common/base/time.h"
#include "common/mqtt/broker_access.h"
#include "common/mqtt/route.h"

namespace edgejobs::mqtt {

// In the order in which a connection passes them.
enum class Stage { kDns, kTcp, kProxy, kTls };

struct Obstacle {
  Stage stage;
  std::string text;
};

// Paho reports a bad name, a closed port and a bad certificate all alike. This walks the route again,
// through DNS, TCP, the proxy and TLS, and says what is in the way and what to do. It gives nothing
// if the way is clear, or once `stop` is set. Blocks for up to ten seconds.
std::optional<Obstacle> FindObstacle(const Route& route, const BrokerAccess& broker,
                                     const std::atomic<bool>& stop);

// Walks the route up to where TLS would begin, trying each address of its first hop. Gives the socket, which
// does not block, or else what is in the way.
Result<Descriptor> OpenRoute(const Route& route, Duration patience, const std::atomic<bool>& stop);

}  // namespace edgejobs::mqtt
