#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

namespace edgejobs::mqtt {

struct Endpoint {
  std::string host;  // An IPv6 address has no brackets here.
  uint16_t port = 0;

  // Takes HOST or HOST:PORT, with an IPv6 address in brackets.
  static Result<Endpoint> Parse(std::string_view text, uint16_t default_port);
  std::string ToText() const;
};

// One of a broker's addresses.
struct Address {
  bool tls = false;
  bool websocket = false;
  Endpoint endpoint;
  std::string path;  // For a WebSocket only.
  std::string alpn;  // For mqtts:// only: the protocol to name in the TLS handshake, if any.

  // Takes mqtts://, wss://, mqtt:// or ws://. The port defaults to the scheme's, and the path to /mqtt.
  // An mqtts:// address may end in "?alpn=NAME".
  static Result<Address> Parse(std::string_view text);
  std::string ToText() const;
};

bool AllUseTls(const std::vector<std::string>& addresses);

}  // namespace edgejobs::mqtt
