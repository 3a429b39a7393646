#pragma once

#include <string>

#include "broker-bridge/api/plan_spec.h"
#include "broker-bridge/kube/client.h"

// What a plan would do to the nodes as they are now.
namespace edgejobs::cli {

struct NodeForecast {
  enum class Outcome { kChanges, kUnknown, kMatches };

  Outcome outcome = Outcome::kMatches;
  std::string reason;  // What the node has, or why that cannot be told. It may hold a device's text.
};

// `inventory` is null for a node that has none.
NodeForecast Forecast(const api::PlanSpec& plan, const protocol::Inventory* inventory);

// Lists the nodes that would change or that cannot be seen into, on standard error. If it cannot, it warns.
void PrintPreview(kube::BlockingClient& client, JsonView plan_spec);

}  // namespace edgejobs::cli
