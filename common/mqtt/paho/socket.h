#pragma once

#include <cstdint>
#include <set>

#include "common/base/files.h"

namespace edgejobs::mqtt {

// Our own handle on the socket that Paho opened, which its interface does not offer. One that was not found
// does nothing, and the client is then slower.
class PahoSocket {
 public:
  // Tells Paho's socket from the others in the process: it is new, leads to the port, and lacks TCP_NODELAY,
  // which all others have. Make the finder just before Paho connects, and have one at a time.
  class Finder {
   public:
    explicit Finder(uint16_t port);
    // Also sets TCP_NODELAY, without which a QoS 1 round trip takes 40 ms or more, and close-on-exec.
    PahoSocket Look() const;

   private:
    uint16_t port_;
    std::set<ino_t> earlier_;
  };

  PahoSocket() = default;
  // For a connection through a Relay, whose socket is the one that crosses the network.
  explicit PahoSocket(const Descriptor& socket);

  explicit operator bool() const { return static_cast<bool>(socket_); }

  // Sends a delayed TCP acknowledgement now. A broker that uses Nagle's algorithm withholds its next packet
  // for it.
  void AcknowledgeNow() const;

  // Whether, since the last call, bytes have come or an unfinished upload has advanced.
  bool HasMoved();

  // Whether bytes have come that Paho has not read. Safe from any thread.
  bool HasUnread() const;

  // Ends the connection without a DISCONNECT, so the broker publishes the will. It also wakes Paho's thread.
  void Abort() const;

 private:
  Descriptor socket_;
  uint64_t bytes_received_ = 0;
  uint64_t bytes_acknowledged_ = 0;
};

}  // namespace edgejobs::mqtt
