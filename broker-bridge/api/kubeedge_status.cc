#include "broker-bridge/api/kubeedge_status.h"

#include <algorithm>
#include <set>

namespace edgejobs::api {
namespace {

using protocol::Action;
using protocol::Kind;

// v1alpha1's names for each Action.
constexpr EnumNames<Action, 7> kStates{
    {"Checking", "Pulling", "BackingUp", "BackingUp", "Upgrading", "Updating", "RollingBack"}};
constexpr EnumNames<Action, 7> kEvents{{"Check", "Pull", "Check", "Backup", "Upgrade", "Update", "Rollback"}};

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

// What an unfinished node does now, or does next.
Action CurrentAction(Kind kind, const NodeStatus& node) {
  const Action next = protocol::NextAction(kind, node.progress.actions).value_or(Action::kCheck);
  return node.hold ? std::max(next, node.hold->before) : next;
}

std::string_view StateOf(Kind kind, const NodeStatus& node) {
  if (node.phase == NodePhase::kSkipped) return "Skipped";
  if (node.HasEnded()) return node.CountsAsFailed() ? "Failed" : "Successful";
  return node.HasTask() ? kStates.Of(CurrentAction(kind, node)) : "Init";
}

std::string_view EventOf(const NodeStatus& node) {
  if (node.phase == NodePhase::kUnknown) return "TimeOut";
  return node.progress.actions.empty() ? "Init" : kEvents.Of(node.progress.actions.back().action);
}

std::string TimeOf(const JobStatus& status) {
  return FormatTime(status.completion_time.value_or(status.start_time));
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

std::string_view V1alpha1State(Kind kind, const JobStatus& status) {
  if (status.phase != JobPhase::kInProgress)
    return status.phase == JobPhase::kCompleted ? "Successful" : "Failed";
  std::optional<Action> rearmost;
  for (const NodeStatus& node : status.nodes) {
    if (!node.HasEnded())
      rearmost = std::min(rearmost.value_or(Action::kRollBack), CurrentAction(kind, node));
  }
  return kStates.Of(rearmost.value_or(Action::kCheck));
}

void AddV1alpha1JobFields(const JobStatus& status, Json& object) {
  // The job's last event is that of a node that decides its state.
  const auto rank = [&](const NodeStatus& node) {
    const bool decides = status.phase == JobPhase::kInProgress ? !node.HasEnded()
                         : status.phase == JobPhase::kFailure  ? node.CountsAsFailed()
                                                               : node.CountsAsSucceeded();
    return std::pair(!decides, node.progress.actions.size());
  };
  const auto decisive = std::ranges::min_element(status.nodes, {}, rank);
  object.Set("event", decisive == status.nodes.end() ? "Init" : EventOf(*decisive));
  object.Set("action", status.phase == JobPhase::kFailure ? "Failure" : "Success")
      .Set("time", TimeOf(status));
}

void AddV1alpha1NodeFields(Kind kind, const JobStatus& status, const NodeStatus& node, Json& entry) {
  const std::vector<protocol::ActionRecord>& actions = node.progress.actions;
  const bool by_action = !actions.empty() && node.phase != NodePhase::kUnknown;
  const bool succeeded = by_action ? actions.back().succeeded : !node.CountsAsFailed();
  entry.Set("state", StateOf(kind, node)).Set("event", EventOf(node));
  entry.Set("action", succeeded ? "Success" : "Failure")
      .Set("time", by_action ? actions.back().time : TimeOf(status));
}

Json V1alpha1PrePullItem(const JobStatus& status, const NodeStatus& node, JsonView entry) {
  Json record;
  record.Set("nodeName", node.name).SetIfAny("reason", entry["reason"]);
  AddV1alpha1NodeFields(Kind::kImagePrePull, status, node, record);
  Json images = Json::Array();
  for (const JsonView image : entry["imageStatus"].Items()) {
    if (!image["status"].Exists()) continue;
    Json item;
    item.Set("image", image["image"])
        .Set("state", image["status"].String() == "True" ? "Successful" : "Failed");
    images.Add(std::move(item.SetIfAny("reason", image["reason"])));
  }
  Json item;
  item.Set("nodeStatus", std::move(record)).SetIfAny("imageStatus", std::move(images));
  return item;
}

}  // namespace edgejobs::api
