#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/dashboard/fleet.h"

// What a button does. Each runs one of the plugin's own commands, so the command has the last word.
namespace edgejobs::cli::dashboard {

// What a page asks for. No part of it reaches a command line unless the fleet has an object of that name.
struct Order {
  std::string verb;     // The command.
  std::string subject;  // A rollout's id, a node, or a request. Empty to approve all.
  std::string detail;   // The revision for `undo`, or the target for `logs`. Empty for the usual one.
};

struct Action {
  std::string label;
  std::vector<std::string> arguments;  // After `kubectl edgejobs`.
  size_t nodes = 0;                    // How many it touches.
  std::string effect;                  // On those, in a sentence.
  Right right;
  bool is_drastic = false;
  std::string
      basis;  // Changes with any edit of its job or plan, so that an old question decides nothing new.
};

// Fails if the subject is gone, or the command has nothing to do there. Counting its nodes may take a look at
// the whole fleet, which `counts` false saves.
Result<Action> ActionOf(Fleet& fleet, const Order& order, bool counts = true);

// Why this user may not take it here, or nothing.
std::string Prohibition(const Fleet& fleet, const Action& action);

// A button for each that applies.
Json Buttons(Fleet& fleet, const std::vector<Order>& orders);

std::vector<Right> RightsOfActions();

}  // namespace edgejobs::cli::dashboard
