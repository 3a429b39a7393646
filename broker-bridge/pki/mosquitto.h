#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/protocol/topics.h"

// The files that make Mosquitto 2.0 or 2.1 a fleet's broker.
namespace edgejobs::pki {

inline constexpr std::string_view kMosquittoConfigFile = "mosquitto.conf";
inline constexpr std::string_view kMosquittoAclFile = "mosquitto.acl";

// The identity that may read everything and write nothing.
inline constexpr std::string_view kObserverIdentity = "_observer";

// The rules name this many more such identities in advance, so that a new observer needs no change at the
// broker. observers.yaml says who has which.
inline constexpr int64_t kObserverSeats = 32;
inline constexpr std::string_view kObserversFile = "observers.yaml";
// Seats count from 1.
std::string ObserverIdentityOf(int64_t seat);

struct MosquittoSettings {
  std::string fleet_dir;  // Absolute.
  std::string data_dir;   // Absolute. If empty, retained messages last only until the broker stops.
  std::string user;       // Who owns the fleet directory.
  std::string host;       // As clients know it. Only a loopback host narrows the listener.
  int64_t port = 0;
  bool websockets = false;
  int64_t observer_port = 0;  // Zero for no observers' listener.
  std::string plugin;         // The path of edgejobs-mosquitto.so, if this machine has it.
};

// Fails for a path that Mosquitto's format cannot hold.
Result<std::string> FormatMosquittoConfig(const MosquittoSettings& settings);

// Replaces the lines of an earlier release that Mosquitto 2.1 complains of, and keeps the rest.
std::string UpdateMosquittoConfig(std::string config);

std::string FormatMosquittoAcl(const protocol::Topics& topics);

}  // namespace edgejobs::pki
