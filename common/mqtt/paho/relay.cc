#include "common/mqtt/paho/relay.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "common/base/clock.h"
#include "common/crypto/keys.h"
#include "common/mqtt/netcheck/probe.h"
#include "common/mqtt/netcheck/stream.h"

namespace edgejobs::mqtt {
namespace {

constexpr size_t kRelayChunkBytes = size_t{16} << 10;
constexpr size_t kRelayRequestBytesMax = 4096;
constexpr Duration kRelayPollInterval = 25ms;

Result<bool> NeedsRelay(const Route& route) {
  if (route.proxy || std::getenv(route.address.tls ? "https_proxy" : "http_proxy") != nullptr) return true;
  const auto addresses = Resolve(route.address.endpoint);
  if (!addresses) return Forward(addresses);
  // A hosts file may give one address twice.
  for (const SocketAddress& address : *addresses) {
    if (std::memcmp(&address.bytes, &addresses->front().bytes, address.size) != 0) return true;
  }
  return false;
}

bool AwaitReadable(const Descriptor& socket, Instant deadline, const std::stop_token& stop) {
  while (!stop.stop_requested() && ReadClocks().instant < deadline) {
    pollfd readable{socket.Get(), POLLIN, 0};
    if (poll(&readable, 1, kRelayPollInterval.count()) > 0) return true;
  }
  return false;
}

bool SendWhole(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

void CopyUntilClosed(int from, int to) {
  std::array<char, kRelayChunkBytes> chunk{};
  for (;;) {
    const ssize_t count = recv(from, chunk.data(), chunk.size(), 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0 || !SendWhole(to, {chunk.data(), static_cast<size_t>(count)})) break;
  }
  shutdown(to, SHUT_WR);
}

}  // namespace

Result<std::unique_ptr<Relay>> Relay::OpenIfNeeded(const Route& route, Duration timeout,
                                                   const std::stop_token& stop) {
  const Result<bool> needed = NeedsRelay(route);
  if (!needed) return Forward(needed);
  if (!*needed) return std::unique_ptr<Relay>();
  Result<Descriptor> broker = OpenRoute(route, timeout, stop);
  if (!broker) return Forward(broker);
  fcntl(broker->Get(), F_SETFL, 0);

  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof local;
  auto* name = reinterpret_cast<sockaddr*>(&local);
  if (!listener || bind(listener.Get(), name, size) != 0 || listen(listener.Get(), 1) != 0 ||
      getsockname(listener.Get(), name, &size) != 0) {
    return SystemError("open", "a port on 127.0.0.1, which this route needs");
  }
  const int on = 1;
  setsockopt(listener.Get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Proxy proxy{{"127.0.0.1", ntohs(local.sin_port)}, fmt::format("paho:{:016x}@", RandomSeed())};
  return std::make_unique<Relay>(*std::move(broker), std::move(listener), std::move(proxy));
}

Relay::~Relay() {
  if (!upward_.joinable()) return;
  shutdown(paho_.Get(), SHUT_RDWR);
  upward_.join();
  shutdown(broker_.Get(), SHUT_RDWR);
  downward_.join();
}

Result<> Relay::Serve(Duration timeout, const std::stop_token& stop) {
  const Instant deadline = ReadClocks().instant + timeout;
  if (AwaitReadable(listener_, deadline, stop)) {
    paho_ = Descriptor(accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC));
  }
  listener_ = Descriptor();

  std::string request;
  std::array<char, kRelayRequestBytesMax> chunk{};
  while (paho_ && !request.ends_with("\r\n\r\n") && request.size() < kRelayRequestBytesMax &&
         AwaitReadable(paho_, deadline, stop)) {
    const ssize_t count = recv(paho_.Get(), chunk.data(), chunk.size(), 0);
    if (count <= 0) break;
    request.append(chunk.data(), count);
  }
  const std::string password = ToBase64(proxy_.credentials.substr(0, proxy_.credentials.size() - 1));
  if (request.find(password) == std::string::npos || !SendWhole(paho_.Get(), "HTTP/1.1 200 OK\r\n\r\n")) {
    paho_ = Descriptor();
    return Fail(
        ErrorKind::kUnavailable,
        "this program cannot reach itself on 127.0.0.1, which this route needs; check the local firewall");
  }
  upward_ = std::thread(CopyUntilClosed, paho_.Get(), broker_.Get());
  downward_ = std::thread(CopyUntilClosed, broker_.Get(), paho_.Get());
  return {};
}

}  // namespace edgejobs::mqtt
