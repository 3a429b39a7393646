#pragma once

#include <deque>
#include <vector>

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/checks/plan_checks.h"
#include "tests/simulation/checks/transfer_checks.h"
#include "tests/simulation/parts/api_server.h"
#include "tests/simulation/parts/attacker.h"
#include "tests/simulation/parts/bridge.h"
#include "tests/simulation/parts/broker.h"
#include "tests/simulation/parts/node.h"
#include "tests/simulation/world/faults.h"
#include "tests/simulation/world/plan_owner.h"
#include "tests/simulation/world/workload.h"

namespace edgejobs::simulation {

// How one seed's fleet is installed.
struct Setup {
  size_t nodes = 0;
  bool retain = true;
  bool lockstep = false;
  size_t insisting_nodes = 0;  // The first so many want each change confirmed on the device.

  core::StatusLimits statuses;
  size_t window = 0;  // How many of a bridge's publications may be unacknowledged.
  // What each kind of link carries in a second. Zero is no limit.
  size_t bridge_bytes_per_second = 0;
  size_t node_bytes_per_second = 0;
  core::WriteBudget::Limits write_budget;
  api::Selector job_selector;  // If there is one, every job matches it.
  bool has_plans = false;
  size_t old_node = 0;  // The number of the one whose agent is old, if any.
};

// Everything in one seed. No part is destroyed before the world is, so an event may point at any of them.
struct World {
  explicit World(const Options& options);

  void StartBridge();
  std::vector<Bridge*> LiveBridges();

  const Sabotage sabotage;
  Dice dice;
  Timeline timeline;
  const Setup setup;
  size_t key_rotations = 0;
  int tag_moves = 0;  // Each gives every tag in the registry a new digest.
  int deliverable_changes = 0;
  Faults faults{*this};
  Checks checks{timeline};
  PlanChecks plan_checks{timeline, checks};
  TransferChecks transfer_checks{timeline, checks};
  Workload workload{*this};
  PlanOwner plan_owner{*this};
  ApiServer api{*this};
  Broker broker{*this};
  Attacker attacker{*this};
  std::deque<Bridge> bridges;  // Every one that was ever started.
  std::deque<Node> nodes;
};

}  // namespace edgejobs::simulation
