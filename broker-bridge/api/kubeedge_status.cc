#include "broker-bridge/api/kubeedge_status.h"

#include <algorithm>
#include <set>

namespace edgejobs::api {
namespace {

// v1alpha2 has a `phase`, and v1alpha1 a `state`.
NodePhase PhaseOf(JsonView record) {
  if (const auto phase = kNodePhases.Parse(record["phase"].String())) return *phase;
  const std::string state = record["state"].String();
  if (state == "Successful") return NodePhase::kSuccessful;
  if (state == "Failed")
    return record["event"].String() == "TimeOut" ? NodePhase::kUnknown : NodePhase::kFailure;
  return state.empty() || state == "Init" ? NodePhase::kPending : NodePhase::kInProgress;
}

NodeStatus ReadNode(JsonView record) {
  NodeStatus node{.name = record["nodeName"].String(),
                  .phase = PhaseOf(record),
                  .reason = record["reason"].String(),
                  .progress = protocol::ReadProgress(record).value_or(protocol::Progress())};
  // KubeEdge leaves the reason with the action, and calls a node that rolled back Successful.
  const auto& actions = node.progress.actions;
  const auto failed = std::ranges::find(actions, false, &protocol::ActionRecord::succeeded);
  if (failed != actions.end() && node.HasEnded()) {
    node.phase = NodePhase::kFailure;
    if (node.reason.empty()) node.reason = failed->reason;
  }
  if (node.phase == NodePhase::kFailure) node.reason_code = ReasonCode::kActionFailed;
  if (node.phase == NodePhase::kUnknown) node.reason_code = ReasonCode::kTimedOut;
  if (node.phase == NodePhase::kPending) node.reason_code = ReasonCode::kQueued;
  return node;
}

}  // namespace

JobStatus ReadKubeEdgeStatus(JsonView status) {
  JobStatus read{.reason = status["reason"].String()};
  const std::string phase = status[status["phase"].Exists() ? "phase" : "state"].String();
  if (phase == "Completed" || phase == "Successful") read.phase = JobPhase::kCompleted;
  if (phase == "Failure" || phase == "Failed") read.phase = JobPhase::kFailure;
  for (const JsonView record : status["nodeStatus"].Items()) read.nodes.push_back(ReadNode(record));
  for (const JsonView item : status["status"].Items()) read.nodes.push_back(ReadNode(item["nodeStatus"]));
  return read;
}

JobStatus AdoptStatus(JsonView status) {
  JobStatus adopted{.phase = JobPhase::kFailure};
  std::set<std::string> names;
  for (NodeStatus& node : ReadKubeEdgeStatus(status).nodes) {
    if (node.CountsAsSucceeded() && names.insert(node.name).second) adopted.nodes.push_back(std::move(node));
  }
  return adopted;
}

}  // namespace edgejobs::api
