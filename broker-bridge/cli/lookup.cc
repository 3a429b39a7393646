#include "broker-bridge/cli/lookup.h"

#include <algorithm>
#include <array>

#include "broker-bridge/kube/collections.h"
#include "broker-bridge/kube/node_sets.h"
#include "common/base/text.h"
#include "common/protocol/plan_revision.h"

namespace edgejobs::cli {
namespace {

using protocol::Kind;

// As in the CRDs.
constexpr auto kShortNames =
    std::to_array<std::pair<std::string_view, Kind>>({{"ippj", Kind::kImagePrePull},
                                                      {"prepull", Kind::kImagePrePull},
                                                      {"nuj", Kind::kNodeUpgrade},
                                                      {"cuj", Kind::kConfigUpdate}});

// Takes what kubectl prints, such as "nodeupgradejob.operations.kubeedge.io", and plurals and short names.
bool IsNameOfKind(std::string_view written, const protocol::KindInfo& kind) {
  const std::string name = ToLower(written.substr(0, written.find('.')));
  return name == kind.lower_case || name == api::PluralOf(kind.kind) ||
         std::ranges::count(kShortNames, std::pair(std::string_view(name), kind.kind)) > 0;
}

}  // namespace

Result<FoundJob> FindJob(kube::BlockingClient& client, std::string_view argument) {
  const std::vector<std::string_view> parts = Split(argument, '/');
  if (NamesPlan(argument)) {
    return Invalid(
        "this command takes a job, and not a plan; `kubectl edgejobs status {}` names the plan's jobs",
        argument);
  }
  if (parts.size() > 2 || !IsObjectName(parts.back()))
    return Invalid("\"{}\" is not a valid job name", argument);
  std::optional<FoundJob> found;
  std::optional<Error> denial;
  std::vector<std::string> searched;
  for (const protocol::KindInfo& kind : protocol::AllKinds()) {
    if (parts.size() == 2 && !IsNameOfKind(parts.front(), kind)) continue;
    auto job = client.Send(kube::Get(kube::JobsOf(kind.kind), parts.back()));
    if (!job && job.error().kind == ErrorKind::kDenied) {
      denial = job.error();
      continue;
    }
    searched.emplace_back(kind.name);
    if (!job && job.error().kind == ErrorKind::kNotFound) continue;
    if (!job) return Forward(job);
    if (found) {
      return Invalid("two jobs have this name: use {0}/{2} or {1}/{2}", InfoOf(found->kind).lower_case,
                     kind.lower_case, argument);
    }
    found = {kind.kind, *std::move(job)};
  }
  if (denial && searched.empty()) return tl::unexpected(*denial);
  if (!found && denial) {
    return Fail(ErrorKind::kNotFound,
                "there is no {} {}, and you do not have permission to read the other kinds of job",
                Join(searched, " or "), argument);
  }
  if (!found && parts.size() == 1 && FindPlan(client, argument))
    return Fail(ErrorKind::kNotFound, "there is no job {0}; for the plan of that name, write nodeplan/{0}",
                argument);
  if (!found)
    return Fail(ErrorKind::kNotFound, "there is no job {}; `kubectl get edgejobs` lists them", argument);
  return *std::move(found);
}

bool NamesPlan(std::string_view argument) {
  const std::string kind = ToLower(argument.substr(0, argument.find_first_of("./")));
  return argument.find('/') != std::string_view::npos &&
         (kind == "nodeplan" || kind == "nodeplans" || kind == "plan" || kind == "plans");
}

Result<std::string> PlanNameOf(std::string_view argument) {
  const std::string_view name = NamesPlan(argument) ? argument.substr(argument.find('/') + 1) : argument;
  if (protocol::IsPlanName(name)) return std::string(name);
  return Invalid("\"{}\" is not a valid plan name: use up to {} lower-case letters, digits, '-' and '.'",
                 argument, protocol::kPlanNameBytesMax);
}

Result<FoundPlan> FindPlan(kube::BlockingClient& client, std::string_view argument) {
  const auto name = PlanNameOf(argument);
  if (!name) return Forward(name);
  auto plan = client.Send(kube::Get(kube::NodePlans(), *name));
  if (IsNotFound(plan))
    return Fail(ErrorKind::kNotFound, "there is no plan {}; `kubectl get nodeplans` lists them", *name);
  if (!plan) return Forward(plan);
  return FoundPlan{*std::move(plan)};
}

tl::unexpected<Error> MissingKind(std::string_view kind) {
  return Invalid("the cluster has no kind {}: install EdgeJobs there, or choose another --context", kind);
}

std::vector<std::string> NodeSetsOf(JsonView job) {
  return api::ReadPackedNodes(job["status"]["packedNodes"]).SetNames();
}

Result<api::NodeSetContents> ReadNodeSetsOf(kube::BlockingClient& client, JsonView job) {
  auto sets = kube::ReadNodeSets(client, NodeSetsOf(job));
  if (!sets) return sets.error().In(kCannotReadNodeSets);
  return sets;
}

Result<Json> GetEdgeNode(kube::BlockingClient& client, std::string_view name) {
  auto node = client.Send(kube::Get(kube::EdgeNodes(), name));
  if (node || node.error().kind != ErrorKind::kNotFound) return node;
  return Fail(ErrorKind::kNotFound, "node {} is not enrolled; `kubectl edgejobs nodes` lists those that are",
              name);
}

}  // namespace edgejobs::cli
