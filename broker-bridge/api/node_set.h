#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// A NodeSet holds some of the node names of a large job's run. It never changes.
namespace edgejobs::api {

// What a NodeSet's metadata says.
struct NodeSetInfo {
  std::string name;
  std::string uid;
  protocol::JobRef job;  // That it was made for.
  // The job's write id when the set was made. The very next status is the first to refer to it, or none is.
  std::string follows;
};

// The node names in each NodeSet, by the set's name. A set that does not exist is left out.
using NodeSetContents = std::map<std::string, std::vector<std::string>>;

Json WriteNodeSet(const NodeSetInfo& info, std::span<const NodeStatus> nodes);

// Nothing if no bridge made it.
std::optional<NodeSetInfo> ReadNodeSetInfo(JsonView node_set);
std::vector<std::string> ReadNodeSetNames(JsonView node_set);

}  // namespace edgejobs::api
