#include "broker-bridge/api/v1alpha1.h"

#include <algorithm>

namespace edgejobs::api::v1alpha1 {
namespace {

using protocol::Action;
using protocol::Kind;

constexpr EnumNames<Action, 7> kStates{
    {"Checking", "Pulling", "BackingUp", "BackingUp", "Upgrading", "Updating", "RollingBack"}};
constexpr EnumNames<Action, 7> kEvents{{"Check", "Pull", "Check", "Backup", "Upgrade", "Update", "Rollback"}};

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

std::string_view StateOf(Kind kind, const JobStatus& status) {
  if (status.phase != JobPhase::kInProgress)
    return status.phase == JobPhase::kCompleted ? "Successful" : "Failed";
  std::optional<Action> rearmost;
  for (const NodeStatus& node : status.nodes) {
    if (!node.HasEnded())
      rearmost = std::min(rearmost.value_or(Action::kRollBack), CurrentAction(kind, node));
  }
  return kStates.Of(rearmost.value_or(Action::kCheck));
}

void AddJobRecord(const JobStatus& status, Json& object) {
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

void AddNodeRecord(Kind kind, const JobStatus& status, const NodeStatus& node, Json& entry) {
  const std::vector<protocol::ActionRecord>& actions = node.progress.actions;
  const bool by_action = !actions.empty() && node.phase != NodePhase::kUnknown;
  const bool succeeded = by_action ? actions.back().succeeded : !node.CountsAsFailed();
  entry.Set("state", StateOf(kind, node)).Set("event", EventOf(node));
  entry.Set("action", succeeded ? "Success" : "Failure")
      .Set("time", by_action ? actions.back().time : TimeOf(status));
}

Json PrePullItem(const JobStatus& status, const NodeStatus& node, JsonView entry) {
  Json record;
  record.Set("nodeName", node.name).SetIfAny("reason", entry["reason"]);
  AddNodeRecord(Kind::kImagePrePull, status, node, record);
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

}  // namespace edgejobs::api::v1alpha1
