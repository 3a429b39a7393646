#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/views/job_view.h"
#include "broker-bridge/cli/views/styled_text.h"
#include "common/base/table.h"

// The views of a job that leave nothing out, and so ignore the terminal's size.
namespace edgejobs::cli {

// With "-" in each empty cell.
std::string DrawTable(Table rows, const Display& display);

// A table with a row for every node.
std::string ListNodes(const JobView& view, const Display& display);

// One node with its actions and images. `edge_node` is unset if its EdgeNode could not be read.
std::string DescribeNode(const JobView& view, const NodeView& node,
                         const std::optional<api::EdgeNodeStatus>& edge_node, WallTime now,
                         const Display& display);

}  // namespace edgejobs::cli
