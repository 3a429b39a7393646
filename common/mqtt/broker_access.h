#pragma once

#include <string>
#include <vector>

namespace edgejobs::mqtt {

// Where the broker is, and how to prove who we are.
struct BrokerAccess {
  // Tried in turn: mqtts://, wss://, mqtt:// or ws://, then host and optional port.
  std::vector<std::string> addresses;
  std::string ca_pem;  // If empty, the system's CAs are trusted.
  std::string certificate_pem;
  std::string key_pem;
  std::string username;
  std::string password;
  std::string proxy;   // An HTTP CONNECT proxy. If empty, the environment decides.
  bool retain = true;  // If false, nothing is published retained, wills included.
};

}  // namespace edgejobs::mqtt
