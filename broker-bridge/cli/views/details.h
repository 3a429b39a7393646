#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/views/job_view.h"
#include "broker-bridge/cli/views/lines.h"

// The forms of a view that leave nothing out, and so heed no width or height.
namespace edgejobs::cli {

// A table with a row for every node.
std::string ListNodes(const JobView& view, const Look& look);

// One node with its actions and images. `device` is its EdgeNode's status, if that could be read.
std::string DescribeNode(const JobView& view, const NodeView& node,
                         const std::optional<api::EdgeNodeStatus>& device, WallTime now, const Look& look);

}  // namespace edgejobs::cli
