#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "common/base/files.h"
#include "common/base/time.h"

namespace edgejobs::test {

// A TCP proxy on 127.0.0.1 that a test steers. It starts by passing everything, and a change of mode also
// reaches open connections. On a connection that opens with a plain HTTP request, it also sees each
// request that has no body. Safe from any thread.
class Proxy {
 public:
  // `upstream` ends in ":PORT", as the stack's REGISTRY and BROKER do.
  explicit Proxy(std::string_view upstream);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  int Port() const { return port_; }
  // "127.0.0.1:PORT".
  std::string Address() const;

  // Each of these replaces the mode.
  void Pass();
  // Lets this many more bytes through to clients, then holds back the rest until another mode is set.
  void Stall(size_t after_bytes = 0);
  // Limits what each client receives.
  void Trickle(size_t bytes_per_second);
  // Discards both directions and hides a close from the other side, as a dead NAT mapping does. A
  // connection that lost anything this way stays dead.
  void Swallow();
  // Closes every new connection at once.
  void Refuse();

  // Holds each byte back for half of this, in either direction and any mode. It does not limit throughput.
  void SetRoundTrip(Duration round_trip);

  // Closes the open connections.
  void Cut();
  // Answers the next `count` HTTP requests whose path contains `path_part` with `status`.
  void FailNext(int count, int status = 503, std::string_view path_part = {});

  // The HTTP requests so far whose "METHOD /path" contains `part`.
  int Requests(std::string_view part = {}) const;
  size_t BytesToClients() const { return bytes_to_clients_; }
  size_t BytesFromClients() const { return bytes_from_clients_; }
  int Connections() const { return connections_accepted_; }
  int OpenConnections() const { return connections_open_; }
  // Whether Swallow() has discarded anything yet.
  bool HasSwallowed() const { return has_swallowed_; }

 private:
  enum class Mode { kPass, kStall, kTrickle, kSwallow, kRefuse };
  struct Connection;
  struct Failures {
    int count = 0;
    int status = 0;
    std::string path_part;
  };

  void SetMode(Mode mode, size_t bytes = 0);
  void Serve();
  void Accept();
  void Read(Connection& connection);
  void TakeRequests(Connection& connection);
  void Write(Connection& connection);
  size_t Allowance(Connection& connection) const;

  const int upstream_port_;
  const int port_;
  const Descriptor listener_;
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> bytes_to_clients_ = 0;
  std::atomic<size_t> bytes_from_clients_ = 0;
  std::atomic<int> connections_accepted_ = 0;
  std::atomic<int> connections_open_ = 0;
  std::atomic<bool> has_swallowed_ = false;

  mutable std::mutex mutex_;  // Guards all below but the thread.
  Mode mode_ = Mode::kPass;
  size_t mode_bytes_ = 0;  // Left before a stall, or allowed each second of a trickle.
  Duration delay_{0};      // Each way.
  Failures failures_;
  std::vector<std::string> requests_;
  std::list<Connection> connections_;
  std::thread thread_;
};

}  // namespace edgejobs::test
