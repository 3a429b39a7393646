#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/crypto/keys.h"
#include "common/enroll/join_file.h"
#include "common/mqtt/broker_access.h"
#include "common/protocol/topics.h"

// The fleet directory, which `kubectl edgejobs init` makes. docs/tasks/enrollment.md lists its files.
namespace edgejobs::pki {

inline constexpr std::string_view kSettingsFile = "fleet.yaml";
inline constexpr std::string_view kSigningKeysFile = "signing-keys.yaml";

// The name of each pair of files NAME.crt and NAME.key.
inline constexpr std::string_view kCaPair = "ca";
inline constexpr std::string_view kBridgePair = "bridge";
inline constexpr std::string_view kBrokerPair = "broker";
inline constexpr std::string_view kObserverPair = "observer";

// Given as the broker's CA, this stands for the CAs that the operating system trusts.
inline constexpr std::string_view kSystemCa = "system";

// What fleet.yaml holds.
struct FleetSettings {
  std::vector<std::string> addresses;
  protocol::Topics topics;
  bool retain = true;
  std::string username;
  std::string password;
  std::string broker_ca;                   // The broker's CA: PEM or kSystemCa. If empty, it is ca.crt.
  bool issues_client_certificates = true;  // If false, the broker trusts another CA for its clients.
};

// What the bridge needs from the directory.
struct Fleet {
  mqtt::BrokerAccess broker;  // With the bridge's own certificate and password.
  protocol::Topics topics;
  std::vector<PrivateKey> signing_keys;  // At least one; the newest is last.
  bool issues_client_certificates = true;
  bool certifies_broker = true;  // The broker's certificate is from ca.crt.
};

// A certificate and its key, in PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
};

// $EDGEJOBS_FLEET_DIR, or else ~/.config/edgejobs.
std::string DefaultFleetDir();

// Reads fleet.yaml, signing-keys.yaml, ca.crt, bridge.crt and bridge.key, and never the CA's key.
Result<Fleet> LoadFleet(const std::string& dir);

Result<FleetSettings> LoadSettings(const std::string& dir);

// A join file with a certificate, but without the bridge's credentials or any key.
JoinDocument JoinFor(const Fleet& fleet, const std::string& node, const PublicKey& key,
                     const std::string& certificate);

// Reads NAME.crt and NAME.key, and checks that they belong together.
Result<KeyPair> LoadKeyPair(const std::string& dir, std::string_view name);

std::string FormatSettings(const FleetSettings& settings);
std::string FormatSigningKeys(const std::vector<PrivateKey>& keys);
Result<std::vector<PrivateKey>> ParseSigningKeys(std::string_view bytes);

}  // namespace edgejobs::pki
