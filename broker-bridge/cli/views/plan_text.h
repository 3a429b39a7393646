#pragma once

#include <map>
#include <string>

#include "broker-bridge/cli/views/frame.h"
#include "broker-bridge/cli/views/plan_view.h"

// A plan, for people.
namespace edgejobs::cli {

// On one screen: as many of the nodes that differ as fit, and a count of the rest.
std::string DrawPlan(const PlanView& view, const FrameOptions& options);

// An empty line and a row for each differing node that the status lists, or nothing.
std::string ListDifferingNodes(const PlanView& view, const Display& display);

// A row for each revision.
std::string ListRevisions(const PlanView& view, WallTime now, const Display& display);

// A plan's progress as plain lines, for a log. Each update gives only what has changed.
class PlanLinePrinter {
 public:
  Lines LinesFor(const PlanView& view);

 private:
  std::map<std::string, std::string> last_lines_;   // By subject.
  std::map<std::string, std::string> node_states_;  // By name, for the nodes of the last update.
};

}  // namespace edgejobs::cli
