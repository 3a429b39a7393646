#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/views/styled_text.h"
#include "broker-bridge/kube/client.h"

// Who has asked what of the fleet, as far as the cluster still has it.
namespace edgejobs::cli {

// A job, or a revision of a plan. Its texts come unfiltered from the cluster.
struct FleetChange {
  WallTime time;
  std::string author;
  std::string object;    // Such as "nodeplan/tills".
  int64_t revision = 0;  // Zero for a job.
  std::string content;
};

// The oldest first. A plan's own jobs are left out.
Result<std::vector<FleetChange>> ReadChanges(kube::BlockingClient& client);

std::string ListChanges(const std::vector<FleetChange>& changes, const Display& display);

}  // namespace edgejobs::cli
