#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/cli/setup/broker_credentials.h"
#include "broker-bridge/pki/mosquitto.h"

// What a new fleet's folder will hold. Nothing here writes.
namespace edgejobs::cli {

struct FleetOptions {
  std::vector<std::string> brokers;
  std::vector<std::string> broker_names;
  int64_t observer_port = 0;
  std::string broker_data;
  std::string topic_prefix{protocol::kDefaultTopicPrefix};
  bool no_retain = false;
  std::string broker_authority;
  BrokerCredentialFlags credentials;
};

// The options, checked and with their files read.
struct FleetPlan {
  std::string dir;
  pki::FleetSettings settings;
  std::optional<pki::KeyPair> bridge_certificate;   // Set if it comes from another authority.
  std::vector<std::string> hosts;                   // For the broker's certificate.
  std::optional<pki::MosquittoSettings> mosquitto;  // Set if the broker can run on our files alone.
  bool has_plain_address = false;
};

struct NewFile {
  std::string name;
  std::string content;
  mode_t mode;
};

Result<FleetPlan> MakePlan(const FleetOptions& options, const std::string& dir);

// In the order in which to write them.
Result<std::vector<NewFile>> MakeFiles(const FleetPlan& plan);

}  // namespace edgejobs::cli
