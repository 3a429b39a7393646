#pragma once

#include <string_view>

#include "broker-bridge/api/node_set.h"
#include "broker-bridge/kube/client.h"
#include "common/protocol/kinds.h"

// Finds the job, the plan or the node that a command's argument names.
namespace edgejobs::cli {

inline constexpr const char* kJobArgumentHelp = "The job's name, or KIND/NAME if jobs of two kinds share it";
inline constexpr const char* kJobOrPlanArgumentHelp =
    "The job's name, KIND/NAME if jobs of two kinds share it, or nodeplan/NAME for a plan";

struct FoundJob {
  protocol::Kind kind;
  Json object;
};

// The job that NAME or KIND/NAME names, among the kinds that the user may read. An ambiguous name fails.
Result<FoundJob> FindJob(kube::BlockingClient& client, std::string_view argument);

struct FoundPlan {
  Json object;
};

// Whether the argument is nodeplan/NAME, in any of its spellings.
bool NamesPlan(std::string_view argument);
// The NAME of an argument that is that or nodeplan/NAME.
Result<std::string> PlanNameOf(std::string_view argument);
Result<FoundPlan> FindPlan(kube::BlockingClient& client, std::string_view argument);

// The error for a kind that the API server does not know.
tl::unexpected<Error> MissingKind(std::string_view kind);

// The NodeSets that the job's status refers to. Only a large job has any.
std::vector<std::string> NodeSetsOf(JsonView job);
Result<api::NodeSetContents> ReadNodeSetsOf(kube::BlockingClient& client, JsonView job);
inline constexpr const char* kCannotReadNodeSets = "cannot read the NodeSets that name the job's nodes";

// Fails with kNotFound, and says what to do, for a node that is not enrolled.
Result<Json> GetEdgeNode(kube::BlockingClient& client, std::string_view name);

}  // namespace edgejobs::cli
