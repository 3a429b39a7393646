#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/fleet/device.h"
#include "broker-bridge/kube/access.h"
#include "broker-bridge/kube/request.h"

namespace edgejobs::bench {

// Every simulated EdgeNode has this label, with the value "true", and lacks KubeEdge's role labels.
inline constexpr std::string_view kSimulatedLabel = "edgejobs.io/simulated";

// With SimulatorOptions::sites, this label spreads the nodes evenly over that many values.
inline constexpr std::string_view kSiteLabel = "edgejobs.io/site";

// The user name of every connection that nodes share. The broker must give it the rights of all of them.
inline constexpr std::string_view kSharedIdentity = "_simulator";

inline kube::Collection EdgeNodes() { return {"edgejobs.io/v1", "edgenodes"}; }

inline std::string SimulatedName(int64_t number) { return fmt::format("sim-{:06}", number); }

struct SimulatorOptions {
  std::string fleet_dir;
  std::vector<std::string> brokers;  // In place of the fleet's.
  kube::AccessOptions cluster;
  int64_t first = 1;
  int64_t nodes = 100;
  int64_t nodes_per_connection = 1;
  int64_t sites = 0;
  std::vector<std::string> labels;  // Each KEY=VALUE.
  Behaviour behaviour;
  std::string echo_job;
};

// Enrolls the nodes and runs them until SIGTERM or SIGINT. Their EdgeNodes stay, and a later run takes them
// over.
Result<> Simulate(const SimulatorOptions& options);

}  // namespace edgejobs::bench
