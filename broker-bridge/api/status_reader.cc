#include "broker-bridge/api/status_reader.h"

#include <algorithm>
#include <unordered_map>

#include "broker-bridge/api/fields.h"
#include "common/base/text.h"

namespace edgejobs::api {
namespace {

size_t Count(JsonView number) { return std::max<int64_t>(0, number.Integer()); }

NodeStatus ReadState(JsonView entry) {
  NodeStatus node{.phase = kNodePhases.Parse(entry["phase"].String()).value_or(NodePhase::kUnknown),
                  .reason_code = ParseReasonCode(entry["reasonCode"].String()),
                  .stage = Count(entry["stage"]),
                  .attempt = entry["attempt"].String()};
  if (!kNodePhases.Parse(entry["phase"].String())) node.reason_code = ReasonCode::kStatusDamaged;
  if (const auto before = protocol::ParseAction(entry["hold"].String()))
    node.hold = {*before, entry["lapses"].Integer()};
  if (node.reason_code == ReasonCode::kNone && node.phase == NodePhase::kFailure)
    node.reason_code = ReasonCode::kActionFailed;
  if (node.reason_code == ReasonCode::kNone && node.phase == NodePhase::kUnknown)
    node.reason_code = ReasonCode::kTimedOut;
  return node;
}

std::vector<NodeStatus> ReadNodes(JsonView status) {
  std::vector<NodeStatus> nodes;
  std::unordered_map<std::string, size_t> places;
  const auto find_or_add = [&](const std::string& name, const NodeStatus& state) -> NodeStatus& {
    const auto [place, added] = places.try_emplace(name, nodes.size());
    if (added) nodes.emplace_back(state).name = name;
    return nodes[place->second];
  };
  for (const JsonView group : status["nodeGroups"].Items()) {
    const NodeStatus state = ReadState(group);
    const std::string keys = group["keys"].String();
    size_t member = 0;
    for (const JsonView name : group["nodeNames"].Items()) {
      NodeStatus& node = find_or_add(name.String(), state);
      if (keys.size() >= (member + 1) * kKeyTagBytes)
        node.key = Trim(keys.substr(member * kKeyTagBytes, kKeyTagBytes));
      node.attempt = group["attempts"].At(member++).String();
    }
  }
  for (const JsonView entry : status["nodeStatus"].Items()) {
    NodeStatus& node = find_or_add(entry["nodeName"].String(), ReadState(entry));
    if (std::string reason = entry["reason"].String(); reason != Explain(node.reason_code))
      node.reason = std::move(reason);
    if (entry["key"].Exists()) node.key = entry["key"].String().substr(0, kKeyTagBytes);
    node.progress = protocol::ReadProgress(entry).value_or(protocol::Progress());
  }
  return nodes;
}

Work ReadWork(JsonView task) {
  return {.task = protocol::ReadTaskSpec(task).value_or(protocol::TaskSpec()),
          .secret = task["imageSecrets"].String(),
          .resolve_digests = task["resolveDigests"].Bool(),
          .content_hash = task["contentHash"].String(),
          .settings_hash = task["settingsHash"].String()};
}

std::optional<Pause> ReadPause(JsonView pause) {
  if (!pause.Exists()) return std::nullopt;
  return Pause{pause["reason"].String(), pause["resume"].Integer(), pause["endsStage"].Bool()};
}

Superseded ReadSuperseded(JsonView entries) {
  Superseded superseded;
  for (const JsonView entry : entries.Items()) {
    const std::vector<std::string> fields = entry["fields"].Strings();
    const std::string hashes = entry["nodeHashes"].String();
    std::set<std::string>& nodes = superseded[{fields.begin(), fields.end()}];
    for (size_t at = 0; at < hashes.size(); at += kNameHashBytes)
      nodes.insert(hashes.substr(at, kNameHashBytes));
  }
  return superseded;
}

bool AsksForNothing(const protocol::TaskSpec& task) {
  return task.images.empty() && task.remove_images.empty() && task.version.empty() &&
         task.update_fields.empty();
}

std::string FindNodeDamage(JsonView entry) {
  const std::string phase = entry["phase"].String();
  const std::string code = entry["reasonCode"].String();
  const std::string hold = entry["hold"].String();
  if (!kNodePhases.Parse(phase)) return "a node has the unknown phase " + Quoted(phase);
  if (NameOf(ParseReasonCode(code)) != code) return "a node has the unknown reasonCode " + Quoted(code);
  if (!hold.empty() && !protocol::ParseAction(hold)) return "a node has the unknown hold " + Quoted(hold);
  return "";
}

}  // namespace

std::string FindDamage(JsonView status, const JobStatus& read, const JobSpec& spec) {
  const std::string phase = status["phase"].String();
  if (!kJobPhases.Parse(phase)) return "it has the unknown phase " + Quoted(phase);
  if (read.run == 0 && read.phase == JobPhase::kFailure) return "";
  if (read.run < 1) return fmt::format("its run is {}", read.run);
  if (const auto task = protocol::ReadTaskSpec(status["task"]); !task)
    return "in its task, " + task.error().message;
  // A config change may have no fields.
  if (AsksForNothing(read.work.task) && !(spec.plan && AsksForNothing(spec.plan->work.task)))
    return "its task is empty";
  const int64_t total = status["summary"]["total"].Integer(std::ssize(read.nodes));
  if (read.nodes.empty() || total != std::ssize(read.nodes))
    return fmt::format("it lists {} of {} nodes", read.nodes.size(), total);
  for (const char* list : {"nodeGroups", "nodeStatus"}) {
    for (const JsonView entry : status[list].Items()) {
      if (std::string damage = FindNodeDamage(entry); !damage.empty()) return damage;
    }
  }
  return "";
}

std::optional<JobStatus> ReadStatus(JsonView status) {
  if (!status["run"].Exists()) return std::nullopt;
  const JsonView rollout = status["rollout"];
  return JobStatus{.phase = kJobPhases.Parse(status["phase"].String()).value_or(JobPhase::kInProgress),
                   .reason = status["reason"].String(),
                   .run = status["run"].Integer(),
                   .observed_generation = status["observedGeneration"].Integer(),
                   .write_id = status["writeID"].String(),
                   .start_time = ParseTime(status["startTime"].String()).value_or(WallTime()),
                   .completion_time = ParseTime(status["completionTime"].String()),
                   .stop_reason = status["stopReason"].String(),
                   .work = ReadWork(status["task"]),
                   .nodes = ReadNodes(status),
                   .retry = rollout["retry"].Integer(),
                   .stage = {Count(rollout["stage"]), ParseTime(rollout["soakStartTime"].String()),
                             rollout["healthChecked"].Bool()},
                   .pause = ReadPause(rollout["pause"]),
                   .forgiven_failures = Count(rollout["forgivenFailures"]),
                   .waiting_until = ParseTime(status["waitingUntil"].String()),
                   .unapplied_edit = status["unappliedEdit"].String(),
                   .ended_nodes_bytes = status["summary"]["bytesOfEndedNodes"].Integer(),
                   .turn = rollout["turn"].Integer(),
                   .identity = status["identity"].String(),
                   .run_id = status["runID"].String(),
                   .restored = status["restored"].Bool(),
                   .order = rollout["order"].Integer(),
                   .superseded = ReadSuperseded(rollout["superseded"])};
}

}  // namespace edgejobs::api
