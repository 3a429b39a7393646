#include "broker-bridge/api/status_json.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "broker-bridge/api/kubeedge_status.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/node_state.h"
#include "broker-bridge/api/packed_nodes.h"
#include "common/base/text.h"
#include "common/protocol/limits.h"

namespace edgejobs::api {
namespace {

// How the stored format spells the empty reason of a job in progress.
constexpr std::string_view kNothingBlocks = "waiting for the nodes in progress";

// Writing.

constexpr size_t kReasonBytesMin = 128;
constexpr size_t kRunningInFullMin = 20;

Json WriteSummary(const JobStatus& status) {
  const std::vector<NodeStatus>& nodes = status.nodes;
  const auto count = [&](NodePhase phase) { return std::ranges::count(nodes, phase, &NodeStatus::phase); };
  const auto succeeded = std::ranges::count_if(nodes, &NodeStatus::CountsAsSucceeded);
  int64_t bytes = status.ended_nodes_bytes;
  for (const NodeStatus& node : nodes) bytes += node.HasEnded() ? 0 : BytesOf(node.progress);
  Json summary = Json::Object({{"total", nodes.size()},
                               {"pending", count(NodePhase::kPending)},
                               {"inProgress", count(NodePhase::kInProgress)},
                               {"succeeded", succeeded},
                               {"failed", std::ranges::count_if(nodes, &NodeStatus::CountsAsFailed)},
                               {"unknown", count(NodePhase::kUnknown)},
                               {"progress", fmt::format("{}/{}", succeeded, nodes.size())}});
  summary.SetIfAny("skipped", count(NodePhase::kSkipped));
  summary.SetIfAny("bytes", bytes).SetIfAny("bytesOfEndedNodes", status.ended_nodes_bytes);
  protocol::Traffic traffic = status.ended_nodes_traffic;
  for (const NodeStatus& node : nodes) {
    if (!node.HasEnded() && node.progress.traffic) traffic += *node.progress.traffic;
  }
  traffic.note.clear();
  return summary.SetIfAny("transfer", ToJson(traffic))
      .SetIfAny("transferOfEndedNodes", ToJson(status.ended_nodes_traffic));
}

Json Reason(const std::string& text) { return Shorten(text, protocol::kReasonBytesMax); }

Json WriteTask(const Work& work) {
  Json task = ToJson(work.task);
  task.SetIfAny("imageSecrets", work.secret).SetIfAny("resolveDigests", work.resolve_digests);
  task.SetIfAny("contentHash", work.content_hash).SetIfAny("settingsHash", work.settings_hash);
  return task;
}

Json SupersededEntry(const Superseded::value_type& entry) {
  const auto& [fields, nodes] = entry;
  std::string hashes;
  for (const std::string& hash : nodes) hashes += hash;
  return Json::Object({{"fields", std::vector(fields.begin(), fields.end())}, {"nodeHashes", hashes}});
}

Json WriteRollout(const JobStatus& status) {
  Json rollout = Json::Object();
  rollout.SetIfAny("retry", status.retry).SetIfAny("forgivenFailures", status.forgiven_failures);
  rollout.SetIfAny("stage", status.stage.number)
      .SetIfAny("soakStartTime", FormatTimeIfAny(status.stage.soak_start));
  rollout.SetIfAny("healthChecked", status.stage.checked).SetIfAny("turn", status.lock_ticket);
  rollout.SetIfAny("order", status.order)
      .SetIfAny("superseded", Json::ArrayOf(status.superseded, SupersededEntry));
  if (const std::optional<Pause>& pause = status.pause) {
    rollout.Set("pause", Json::Object({{"reason", Reason(pause->reason)},
                                       {"resume", pause->resume},
                                       {"endsStage", pause->ends_stage}}));
  }
  return rollout;
}

Json FinalCondition(const JobStatus& status, WallTime completion_time) {
  const bool completed = status.phase == JobPhase::kCompleted;
  std::string_view reason = completed ? "WithinTolerance" : "ToleranceExceeded";
  if (!status.stop_reason.empty()) reason = "Stopped";
  if (status.run == 0) reason = "CannotRun";
  if (status.cancelled) reason = "Cancelled";
  if (status.restored && !completed) reason = "Restored";
  return Json::Object({{"type", completed ? "Complete" : "Failed"},
                       {"status", "True"},
                       {"reason", reason},
                       {"message", Reason(status.reason)},
                       {"lastTransitionTime", FormatTime(completion_time)}});
}

Json WriteAllButNodes(protocol::Kind kind, const JobStatus& status) {
  Json frame = Json::Object({{"phase", kJobPhases.Of(status.phase)},
                             {"state", V1alpha1State(kind, status)},
                             {"run", status.run},
                             {"observedGeneration", status.observed_generation},
                             {"writeID", status.write_id},
                             {"startTime", FormatTime(status.start_time)},
                             {"summary", WriteSummary(status)}});
  const bool is_unblocked = status.phase == JobPhase::kInProgress && status.reason.empty();
  frame.SetIfAny("reason", is_unblocked ? std::string(kNothingBlocks) : Reason(status.reason))
      .SetIfAny("waitingUntil", FormatTimeIfAny(status.waiting_until));
  frame.SetIfAny("stopReason", Reason(status.stop_reason))
      .SetIfAny("unappliedEdit", Reason(status.unapplied_edit));
  frame.SetIfAny("newKeys", status.new_keys);
  frame.SetIfAny("identity", status.identity)
      .SetIfAny("runID", status.run_id)
      .SetIfAny("restored", status.restored)
      .SetIfAny("cancelled", status.cancelled);
  frame.SetIfAny("task", WriteTask(status.work)).SetIfAny("rollout", WriteRollout(status));
  frame.SetIfAny("completionTime", FormatTimeIfAny(status.completion_time));
  if (status.completion_time)
    frame.Set("conditions", Json::Array({FinalCondition(status, *status.completion_time)}));
  return frame;
}

// What a node resumes from, but for its attempt. Nodes that agree on it share a group.
auto StateKey(const NodeStatus& node) {
  return std::tuple(node.phase, node.reason_code, node.stage, node.HasEnded() ? std::nullopt : node.hold,
                    node.attempt.empty(), node.repairs);
}

void ListNodes(const JobStatus& status, const StatusLayout& layout,
               const std::vector<const NodeStatus*>& nodes, size_t reason_bytes_max, Json& object) {
  Json entries = Json::Array();
  Json v1alpha1_items = Json::Array();
  for (const NodeStatus* node : nodes) {
    Json entry = WriteState(*node);
    entry.Set("nodeName", node->name).SetIfAny("attempt", node->attempt).SetIfAny("key", node->key);
    entry.SetIfAny("reason", Shorten(node->reason.empty() ? Explain(node->reason_code) : node->reason,
                                     reason_bytes_max));
    protocol::WriteProgress(node->progress, reason_bytes_max, entry);
    // Whatever a node reports, a field that this kind's schema lacks would make every write fail.
    if (!InfoOf(layout.kind).lists_images) entry.Erase("imageStatus");
    if (!InfoOf(layout.kind).changes_target) entry.Erase("currentVersion").Erase("historicVersion");
    if (layout.v1alpha1 && layout.kind == protocol::Kind::kImagePrePull) {
      v1alpha1_items.Add(V1alpha1PrePullItem(status, *node, entry));
    } else if (layout.v1alpha1) {
      AddV1alpha1NodeFields(layout.kind, status, *node, entry);
    }
    entries.Add(std::move(entry));
  }
  object.Erase("nodeStatus").SetIfAny("nodeStatus", std::move(entries));
  object.Erase("status").SetIfAny("status", std::move(v1alpha1_items));
}

// One after the other, since a list would be nearly twice as long. Spaces stand for a key that is not known.
std::string KeysOf(const std::vector<const NodeStatus*>& members) {
  std::string keys;
  for (const NodeStatus* node : members) keys += fmt::format("{:{}}", node->key, kKeyTagBytes);
  return Trim(keys).empty() ? "" : keys;
}

Json WriteGroups(const std::vector<NodeStatus>& nodes, bool with_keys) {
  std::map<decltype(StateKey(nodes.front())), std::vector<const NodeStatus*>> groups;
  for (const NodeStatus& node : nodes) groups[StateKey(node)].push_back(&node);
  return Json::ArrayOf(groups, [&](const auto& group) {
    const std::vector<const NodeStatus*>& members = group.second;
    Json entry = WriteState(*members.front());
    entry.Set("nodeNames", Json::ArrayOf(members, [](const NodeStatus* node) { return Json(node->name); }));
    if (with_keys) entry.SetIfAny("keys", KeysOf(members));
    if (!members.front()->attempt.empty()) {
      entry.Set("attempts",
                Json::ArrayOf(members, [](const NodeStatus* node) { return Json(node->attempt); }));
    }
    return entry;
  });
}

void WriteEveryState(const JobStatus& status, bool with_keys, Json& object) {
  if (status.node_sets.empty()) {
    object.SetIfAny("nodeGroups", WriteGroups(status.nodes, with_keys));
  } else {
    object.Set("packedNodes", PackNodes(status, with_keys));
  }
}

// Failures come before nodes that have merely not finished, but leave some places to those in progress. A
// large job has the detail of only some failures, and those come first.
std::vector<const NodeStatus*> FirstUnsuccessful(const std::vector<NodeStatus>& nodes) {
  std::vector<const NodeStatus*> chosen;
  const auto take = [&](size_t count_max, auto wanted) {
    for (const NodeStatus& node : nodes) {
      if (chosen.size() < count_max && wanted(node)) chosen.push_back(&node);
    }
  };
  const auto runs = [](const NodeStatus& node) { return node.phase == NodePhase::kInProgress; };
  const size_t reserved = std::min<size_t>(kRunningInFullMin, std::ranges::count_if(nodes, runs));
  for (const bool has_reason : {true, false}) {
    take(kNodesInFullMax - reserved,
         [&](const NodeStatus& node) { return node.CountsAsFailed() && node.reason.empty() != has_reason; });
  }
  take(kNodesInFullMax, runs);
  take(kNodesInFullMax, [](const NodeStatus& node) { return node.phase == NodePhase::kPending; });
  return chosen;
}

// Reading.

size_t Count(JsonView number) { return std::max<int64_t>(0, number.Integer()); }

std::vector<NodeStatus> ReadNodes(JsonView status) {
  std::vector<NodeStatus> nodes;
  nodes.reserve(std::min(Count(status["summary"]["total"]), kGroupedNodesMax));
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

Work ReadTask(JsonView task) {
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
  return task.images.empty() && !task.RemovesImages() && task.version.empty() && task.config.IsEmpty() &&
         !task.restart;
}

}  // namespace

std::string WriteStatus(const JobStatus& status, const StatusLayout& layout) {
  Json object = WriteAllButNodes(layout.kind, status);
  if (layout.v1alpha1) AddV1alpha1JobFields(status, object);
  size_t reason_bytes = protocol::kReasonBytesMax;
  if (status.node_sets.empty() && status.nodes.size() <= layout.listed_nodes_max) {
    std::vector<const NodeStatus*> all;
    for (const NodeStatus& node : status.nodes) all.push_back(&node);
    ListNodes(status, layout, all, reason_bytes, object);
    std::string text = object.Dump();
    if (StoredBytes(text) <= layout.bytes_max) return text;
  }

  WriteEveryState(status, /*with_keys=*/true, object);
  for (std::vector<const NodeStatus*> in_full = FirstUnsuccessful(status.nodes);;) {
    ListNodes(status, layout, in_full, reason_bytes, object);
    std::string text = object.Dump();
    if (StoredBytes(text) <= layout.bytes_max) return text;
    // A job that only just fits has no room for its keys.
    if (in_full.empty()) {
      WriteEveryState(status, /*with_keys=*/false, object);
      return object.Dump();
    }
    if (reason_bytes > kReasonBytesMin) {
      reason_bytes /= 2;
    } else {
      in_full.resize(in_full.size() / 2);
    }
  }
}

size_t StoredNameBytes(const NodeStatus& node) {
  // A name that is not enrolled can hold anything, and may need escapes.
  return node.CountsAsFailed() ? StoredBytes(Json(node.name).Dump()) + 1 : node.name.size() + 3;
}

std::string FindDamage(JsonView status, const JobStatus& read, const JobSpec& spec) {
  const std::string phase = status["phase"].String();
  if (!kJobPhases.Parse(phase)) return "it has the unknown phase " + Quoted(phase);
  if (read.run == 0 && read.phase == JobPhase::kFailure) return "";
  if (read.run < 1) return fmt::format("its run is {}", read.run);
  if (const auto task = protocol::ReadTaskSpec(status["task"]); !task)
    return "in its task, " + task.error().message;
  // A config change may have no fields.
  if (AsksForNothing(read.work.task) && !(spec.run_spec && AsksForNothing(spec.run_spec->work.task)))
    return "its task is empty";
  const JsonView packed = status["packedNodes"];
  size_t listed = packed.Exists() ? 0 : read.nodes.size();
  for (const JsonView set : packed["sets"].Items()) listed += Count(set["nodes"]);
  const size_t total = status["summary"]["total"].Exists() ? Count(status["summary"]["total"]) : listed;
  if (listed == 0 || total != listed) return fmt::format("it lists {} of {} nodes", listed, total);
  for (const JsonView list : {status["nodeGroups"], status["nodeStatus"], packed["states"]}) {
    for (const JsonView entry : list.Items()) {
      if (std::string damage = FindStateDamage(entry); !damage.empty()) return damage;
    }
  }
  return "";
}

std::optional<JobStatus> ReadStatus(JsonView status) {
  if (!status["run"].Exists()) return std::nullopt;
  const JsonView rollout = status["rollout"];
  const std::string reason = status["reason"].String();
  return JobStatus{.phase = kJobPhases.Parse(status["phase"].String()).value_or(JobPhase::kInProgress),
                   .reason = reason == kNothingBlocks ? "" : reason,
                   .run = status["run"].Integer(),
                   .observed_generation = status["observedGeneration"].Integer(),
                   .write_id = status["writeID"].String(),
                   .start_time = ParseTime(status["startTime"].String()).value_or(WallTime()),
                   .completion_time = ParseTime(status["completionTime"].String()),
                   .stop_reason = status["stopReason"].String(),
                   .work = ReadTask(status["task"]),
                   .nodes = ReadNodes(status),
                   .retry = rollout["retry"].Integer(),
                   .stage = {Count(rollout["stage"]), ParseTime(rollout["soakStartTime"].String()),
                             rollout["healthChecked"].Bool()},
                   .pause = ReadPause(rollout["pause"]),
                   .forgiven_failures = Count(rollout["forgivenFailures"]),
                   .waiting_until = ParseTime(status["waitingUntil"].String()),
                   .unapplied_edit = status["unappliedEdit"].String(),
                   .ended_nodes_bytes = status["summary"]["bytesOfEndedNodes"].Integer(),
                   .lock_ticket = rollout["turn"].Integer(),
                   .identity = status["identity"].String(),
                   .run_id = status["runID"].String(),
                   .restored = status["restored"].Bool(),
                   .order = rollout["order"].Integer(),
                   .superseded = ReadSuperseded(rollout["superseded"]),
                   .cancelled = status["cancelled"].Bool(),
                   .ended_nodes_traffic = protocol::ReadTraffic(status["summary"]["transferOfEndedNodes"]),
                   .new_keys = protocol::MergeNewKeys(status["newKeys"].Strings())};
}

}  // namespace edgejobs::api
