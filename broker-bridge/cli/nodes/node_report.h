#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/time.h"

// What `kubectl edgejobs nodes` prints about EdgeNodes.
namespace edgejobs::cli {

std::string NodesTable(const std::vector<Json>& edge_nodes, WallTime now, bool wide);
Json NodesDocument(const std::vector<Json>& edge_nodes, WallTime now);

}  // namespace edgejobs::cli
