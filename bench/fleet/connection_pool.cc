#include "bench/fleet/connection_pool.h"

#include "common/base/clock.h"
#include "common/base/log.h"

namespace edgejobs::bench {
namespace {

// Our handshakes share one thread, so thousands at once would all time out together.
constexpr size_t kConnectingMax = 32;
constexpr Duration kTroubleLogGap = 5s;

}  // namespace

Result<std::unique_ptr<ConnectionPool>> ConnectionPool::Open(EventLoop& loop,
                                                             const mqtt::BrokerAccess& broker) {
  const auto trust = mqtt::TlsClient::Trusting(broker.authority_pem);
  if (!trust) return Forward(trust);
  std::unique_ptr<ConnectionPool> board(new ConnectionPool(loop, broker, *trust));
  for (const std::string& text : broker.addresses) {
    const auto address = mqtt::Address::Parse(text);
    if (!address) return Forward(address);
    if (address->websocket) {
      return Invalid("the simulator has no WebSockets for {}; give --broker mqtts://HOST:PORT", text);
    }
    const auto found = mqtt::Resolve(address->endpoint);
    if (!found) return Forward(found);
    for (const mqtt::SocketAddress& each : *found) board->lines_.push_back({*address, each});
  }
  return board;
}

ConnectionPool::ConnectionPool(EventLoop& loop, mqtt::BrokerAccess broker, mqtt::TlsClient trust)
    : broker_(std::move(broker)),
      trust_(std::move(trust)),
      poller_(loop),
      turns_(loop, [this] { GiveTurns(); }) {}

void ConnectionPool::AwaitTurn(std::function<void()> connect) {
  waiting_.push_back(std::move(connect));
  turns_.SetAfter(0ms);
}

void ConnectionPool::EndTurn() {
  --connecting_;
  turns_.SetAfter(0ms);
}

void ConnectionPool::GiveTurns() {
  for (; connecting_ < kConnectingMax && !waiting_.empty(); waiting_.pop_front()) {
    ++connecting_;
    waiting_.front()();
  }
}

void ConnectionPool::NoteTrouble(std::string_view client_id, const Line& line, std::string_view cause) {
  const Instant now = ReadClocks().instant;
  if (now < quiet_until_) return;
  quiet_until_ = now + kTroubleLogGap;
  log::Warning("{} has no connection to {}, and will keep trying: {}", client_id, line.address.ToText(),
               cause);
}

}  // namespace edgejobs::bench
