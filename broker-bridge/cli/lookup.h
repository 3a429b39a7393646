#pragma once

#include <string_view>

#include "broker-bridge/api/node_set.h"
#include "broker-bridge/kube/client.h"
#include "common/protocol/kinds.h"

// Finds the job or the node that a command's argument names.
namespace edgejobs::cli {

inline constexpr const char* kJobArgumentHelp = "The job's name, or KIND/NAME if jobs of two kinds share it";

struct FoundJob {
  protocol::Kind kind;
  Json object;
};

// The job that NAME or KIND/NAME names, among the kinds that the user may read. An ambiguous name fails.
Result<FoundJob> FindJob(kube::BlockingClient& client, std::string_view argument);

// The NodeSets that the job's status refers to. Only a large job has any.
std::vector<std::string> NodeSetsOf(JsonView job);
Result<api::NodeSetContents> ReadNodeSetsOf(kube::BlockingClient& client, JsonView job);
inline constexpr const char* kCannotReadNodeSets = "cannot read the NodeSets that name the job's nodes";

// Refuses what cannot be a node's name.
Result<> CheckNodeArgument(std::string_view name);

// Fails with kNotFound, and says what to do, for a node that is not enrolled.
Result<Json> GetEdgeNode(kube::BlockingClient& client, std::string_view name);

}  // namespace edgejobs::cli
