#include "bench/fleet/connection_pool.h"

#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/log.h"

namespace edgejobs::bench {
namespace {

// Our handshakes share one thread, so thousands at once would all time out together.
constexpr size_t kConnectingMax = 32;
constexpr Duration kFailureLogGap = 5s;

}  // namespace

Result<std::unique_ptr<ConnectionPool>> ConnectionPool::Open(EventLoop& loop,
                                                             const mqtt::BrokerAccess& broker) {
  const auto trust = mqtt::TlsClient::Trusting(broker.ca_pem);
  if (!trust) return Forward(trust);
  std::unique_ptr<ConnectionPool> pool(new ConnectionPool(loop, broker, *trust));
  for (const std::string& text : broker.addresses) {
    const auto address = mqtt::Address::Parse(text);
    if (!address) return Forward(address);
    if (address->websocket) {
      return Invalid("the simulator has no WebSockets for {}; give --broker mqtts://HOST:PORT", text);
    }
    const auto found = mqtt::Resolve(address->endpoint);
    if (!found) return Forward(found);
    for (const mqtt::SocketAddress& each : *found) pool->destinations_.push_back({*address, each});
  }
  return pool;
}

ConnectionPool::ConnectionPool(EventLoop& loop, mqtt::BrokerAccess broker, mqtt::TlsClient trust)
    : broker_(std::move(broker)),
      trust_(std::move(trust)),
      loop_(loop),
      start_queued_(loop, [this] { StartQueued(); }) {}

void ConnectionPool::QueueConnect(std::function<void()> connect) {
  waiting_.push_back(std::move(connect));
  start_queued_.SetAfter(0ms);
}

void ConnectionPool::EndConnecting() {
  --connecting_;
  start_queued_.SetAfter(0ms);
}

void ConnectionPool::StartQueued() {
  for (; connecting_ < kConnectingMax && !waiting_.empty(); waiting_.pop_front()) {
    ++connecting_;
    waiting_.front()();
  }
}

void ConnectionPool::LogFailure(std::string_view client_id, const Destination& destination,
                                std::string_view cause) {
  const Instant now = ReadClocks().instant;
  if (now < quiet_until_) return;
  quiet_until_ = now + kFailureLogGap;
  log::Warning("{} has no connection to {}, and will keep trying: {}", client_id,
               destination.address.ToText(), cause);
}

int64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(limit.rlim_cur);
}

}  // namespace edgejobs::bench
