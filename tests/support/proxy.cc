#include "tests/support/proxy.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <deque>

#include "common/base/clock.h"
#include "tests/support/free_port.h"
#include "tests/support/socket.h"

namespace edgejobs::test {
namespace {

constexpr size_t kBufferBytesMax = size_t{256} << 10;
constexpr Duration kTick = 10ms;
constexpr Duration kTickWhileDelaying = 1ms;

// One of a connection's two sockets.
struct End {
  Descriptor socket;
  std::string unsent;
  bool closed = false;
  // Read from the socket, each with the time at which it counts as having arrived. Only the delay bounds it.
  std::deque<std::pair<Instant, std::string>> in_transit;

  // What was sent at least `delay` ago.
  std::string ReceiveAfter(Duration delay) {
    const Instant now = ReadClocks().instant;
    if (std::string bytes = Receive(); !bytes.empty()) in_transit.emplace_back(now + delay, std::move(bytes));
    std::string arrived;
    for (; !in_transit.empty() && in_transit.front().first <= now; in_transit.pop_front()) {
      arrived += in_transit.front().second;
    }
    return arrived;
  }

  // What has arrived, without waiting.
  std::string Receive() {
    if (closed) return {};
    std::array<char, 65536> block{};
    const ssize_t count = recv(socket.Get(), block.data(), block.size(), MSG_DONTWAIT);
    closed = count == 0 || (count < 0 && errno != EAGAIN);
    return {block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
  }

  size_t Send(size_t bytes_max) {
    const size_t wanted = std::min(unsent.size(), bytes_max);
    if (wanted == 0) return 0;
    const ssize_t count = send(socket.Get(), unsent.data(), wanted, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) {
      closed = true;
      unsent.clear();
    }
    const size_t sent = std::max<ssize_t>(count, 0);
    unsent.erase(0, sent);
    return sent;
  }

  bool HasRoom() const { return unsent.size() < kBufferBytesMax; }
  bool HasLeft(const End& other) const { return closed && in_transit.empty() && other.unsent.empty(); }

  pollfd Interest(const End& other, bool throttled) const {
    const int events = (other.HasRoom() ? POLLIN : 0) | (unsent.empty() || throttled ? 0 : POLLOUT);
    return {closed || events == 0 ? -1 : socket.Get(), static_cast<int16_t>(events)};
  }
};

bool IsRequestWithoutBody(std::string_view bytes) {
  return bytes.starts_with("GET ") || bytes.starts_with("HEAD ");
}

}  // namespace

struct Proxy::Connection {
  End client;
  End server;
  std::string unparsed;  // From the client.
  bool opaque = false;   // It is no longer read as HTTP.
  bool dead = false;
  Instant paid_until;  // In a trickle, the time up to which its allowance is spent.

  bool IsOver() const {
    if (dead) return client.closed && server.closed;
    return client.HasLeft(server) || server.HasLeft(client);
  }
};

Proxy::Proxy(std::string_view upstream)
    : upstream_port_(std::stoi(std::string(upstream.substr(upstream.rfind(':') + 1)))),
      port_(FreePort()),
      listener_(ListenOn(port_)),
      thread_([this] { Serve(); }) {}

Proxy::~Proxy() {
  stopping_ = true;
  thread_.join();
}

std::string Proxy::Address() const { return fmt::format("127.0.0.1:{}", port_); }

void Proxy::SetMode(Mode mode, size_t bytes) {
  const std::lock_guard lock(mutex_);
  mode_ = mode;
  mode_bytes_ = bytes;
}

void Proxy::Pass() { SetMode(Mode::kPass); }
void Proxy::Stall(size_t after_bytes) { SetMode(Mode::kStall, after_bytes); }
void Proxy::Trickle(size_t bytes_per_second) { SetMode(Mode::kTrickle, bytes_per_second); }
void Proxy::Swallow() { SetMode(Mode::kSwallow); }
void Proxy::Refuse() { SetMode(Mode::kRefuse); }

void Proxy::SetRoundTrip(Duration round_trip) {
  const std::lock_guard lock(mutex_);
  delay_ = round_trip / 2;
}

void Proxy::Cut() {
  const std::lock_guard lock(mutex_);
  connections_.clear();
  connections_open_ = 0;
}

void Proxy::FailNext(int count, int status, std::string_view path_part) {
  const std::lock_guard lock(mutex_);
  failures_ = {count, status, std::string(path_part)};
}

int Proxy::Requests(std::string_view part) const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(std::count_if(requests_.begin(), requests_.end(), [&](const std::string& request) {
    return request.find(part) != std::string::npos;
  }));
}

void Proxy::Serve() {
  std::vector<pollfd> interests = {{listener_.Get(), POLLIN}};
  Duration tick = kTick;
  while (!stopping_) {
    // Whatever is held back is tried again at the next tick.
    poll(interests.data(), interests.size(), static_cast<int>(tick.count()));
    const std::lock_guard lock(mutex_);
    tick = delay_ > 0ms ? kTickWhileDelaying : kTick;
    if ((interests.front().revents & POLLIN) != 0) Accept();
    for (Connection& connection : connections_) {
      Read(connection);
      Write(connection);
    }
    connections_.remove_if([](const Connection& connection) { return connection.IsOver(); });
    connections_open_ = static_cast<int>(connections_.size());
    interests.resize(1);
    for (const Connection& connection : connections_) {
      interests.push_back(connection.client.Interest(connection.server, /*throttled=*/mode_ != Mode::kPass));
      interests.push_back(connection.server.Interest(connection.client, /*throttled=*/false));
    }
  }
}

void Proxy::Accept() {
  Descriptor client(accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client) return;
  ++connections_accepted_;
  if (mode_ == Mode::kRefuse) return;
  Descriptor server = ConnectTo(upstream_port_);
  if (!server) return;
  connections_.push_back(
      {.client = {std::move(client)}, .server = {std::move(server)}, .paid_until = ReadClocks().instant});
}

void Proxy::Read(Connection& connection) {
  const std::string request = connection.server.HasRoom() ? connection.client.ReceiveAfter(delay_) : "";
  const std::string reply = connection.client.HasRoom() ? connection.server.ReceiveAfter(delay_) : "";
  const bool happened =
      !request.empty() || !reply.empty() || connection.client.closed || connection.server.closed;
  if (mode_ == Mode::kSwallow && happened) has_swallowed_ = connection.dead = true;
  if (connection.dead) return;
  connection.client.unsent += reply;
  bytes_from_clients_ += request.size();
  connection.unparsed += request;
  TakeRequests(connection);
}

void Proxy::TakeRequests(Connection& connection) {
  constexpr std::string_view kEndOfHead = "\r\n\r\n";
  std::string& unparsed = connection.unparsed;
  while (!connection.opaque && IsRequestWithoutBody(unparsed)) {
    const size_t end = unparsed.find(kEndOfHead);
    if (end == std::string::npos) return;
    const std::string head = unparsed.substr(0, end + kEndOfHead.size());
    unparsed.erase(0, head.size());
    const std::string& request = requests_.emplace_back(head.substr(0, head.find(" HTTP/")));
    if (failures_.count > 0 && request.find(failures_.path_part) != std::string::npos) {
      --failures_.count;
      connection.client.unsent +=
          fmt::format("HTTP/1.1 {} Injected Fault\r\nContent-Length: 0\r\n\r\n", failures_.status);
    } else {
      connection.server.unsent += head;
    }
  }
  if (!unparsed.empty()) connection.opaque = true;
  connection.server.unsent += std::exchange(unparsed, {});
}

size_t Proxy::Allowance(Connection& connection) const {
  // containerd 1.7 tries TLS first, and makes no request until the registry has refused that.
  if (connection.opaque && connection.client.unsent.starts_with("HTTP/1.1 400")) return kBufferBytesMax;
  if (mode_ == Mode::kStall) return mode_bytes_;
  if (mode_ != Mode::kTrickle) return kBufferBytesMax;
  // An idle connection saves up for a second at most.
  const Instant now = ReadClocks().instant;
  const Duration unpaid = std::min<Duration>(now - connection.paid_until, 1s);
  const size_t allowance = mode_bytes_ * unpaid.count() / Duration(1s).count();
  if (allowance > 0) connection.paid_until = now;
  return allowance;
}

void Proxy::Write(Connection& connection) {
  connection.server.Send(kBufferBytesMax);
  const size_t sent = connection.client.Send(Allowance(connection));
  if (mode_ == Mode::kStall) mode_bytes_ -= std::min(sent, mode_bytes_);
  bytes_to_clients_ += sent;
}

}  // namespace edgejobs::test
