#pragma once

#include <optional>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/views/changes.h"
#include "broker-bridge/cli/views/job_view.h"
#include "broker-bridge/cli/views/plan_view.h"

// A view for programs. docs/tasks/watch.md promises its shape: keys may be added, and any other change raises
// `formatVersion`.
namespace edgejobs::cli {

Json JobDocument(const JobView& view);
Json NodeDocument(const JobView& view, const NodeView& node,
                  const std::optional<api::EdgeNodeStatus>& edge_node);

Json PlanDocument(const PlanView& view);
Json HistoryDocument(const PlanView& view);
Json ChangesDocument(const std::vector<FleetChange>& changes);

}  // namespace edgejobs::cli
