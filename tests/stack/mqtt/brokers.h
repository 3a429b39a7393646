#pragma once

#include <optional>
#include <string>
#include <thread>

#include "tests/support/free_port.h"
#include "tests/support/mosquitto.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {

// Follows a listener's settings. Without the second line, Mosquitto would listen on every IPv6 address.
inline constexpr const char* kWebSockets = "protocol websockets\nsocket_domain ipv4\n";

// An authority, with a certificate for the client "device" and several for a broker.
class Certificates {
 public:
  // They take a moment to make, so all tests share them.
  static const Certificates& Shared();

  // ca, stranger (another authority), device, broker, expired or elsewhere (for another host); then .crt or
  // .key.
  std::string Read(const std::string& file) const { return folder_.Read(file); }
  // Mosquitto's settings for a listener that demands a client certificate.
  std::string Listener(int port, const std::string& identity = "broker",
                       const std::string& address = "127.0.0.1") const;

 private:
  Certificates();
  void Issue(const std::string& name, const std::string& hosts, int days) const;
  Argv NewKey(const std::string& name) const;

  TempDir folder_;
};

// Speaks just enough MQTT 3.1.1 to behave as Mosquitto will not.
class OddBroker {
 public:
  struct Habits {
    bool hangs_up_on_mqtt5 = false;  // Otherwise it refuses the version, as it should.
    int subscriptions_refused = 0;
    int messages_before_suback = 0;
    size_t payload_bytes = 1;
    bool drops_after_suback = false;
  };

  explicit OddBroker(Habits habits);
  ~OddBroker();

  std::string Address() const;

 private:
  void Serve(const Descriptor& client);
  bool Answer(const Descriptor& client, int type, const std::string& body);

  Habits habits_;
  int port_ = FreePort();
  Descriptor listener_;
  std::thread thread_;
};

}  // namespace edgejobs::test
