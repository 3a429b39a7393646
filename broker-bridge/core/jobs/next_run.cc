#include "broker-bridge/core/jobs/next_run.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "broker-bridge/api/limits.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::core {
namespace {

// Room for a status's own fields, its conditions and the heads of its groups.
constexpr size_t kStatusFrameBytes = size_t{32} << 10;
constexpr size_t kQuotesAndCommaBytes = 3;
constexpr size_t kAttemptBytes = 16 + kQuotesAndCommaBytes;
constexpr size_t kPackedStateBytes = 2;
constexpr size_t kDigestBytes = 71 + kQuotesAndCommaBytes;

bool NeverGotTheTask(const NodeStatus& node) {
  const auto codes = {ReasonCode::kNotFound, ReasonCode::kNotEdgeNode, ReasonCode::kNotEnrolled,
                      ReasonCode::kRevoked, ReasonCode::kStayedOffline};
  return std::ranges::count(codes, node.reason_code) > 0 && node.attempt.empty();
}

// The earlier nodes that `keep` picks, with the selected ones for which `runs` holds put in as they come.
template <typename Keep, typename Runs>
std::vector<NodeStatus> Merge(const JobStatus& previous, std::vector<NodeStatus> selected, Keep keep,
                              Runs runs) {
  std::vector<NodeStatus> nodes;
  nodes.reserve(std::max(previous.nodes.size(), selected.size()));
  std::unordered_map<std::string_view, size_t> places;
  for (const NodeStatus& node : previous.nodes) {
    if (!keep(node)) continue;
    places.emplace(node.name, nodes.size());
    nodes.push_back(node);
  }
  for (NodeStatus& node : selected) {
    const auto place = places.find(node.name);
    NodeStatus* earlier = place == places.end() ? nullptr : &nodes[place->second];
    if (runs(node, earlier)) (earlier != nullptr ? *earlier : nodes.emplace_back()) = std::move(node);
  }
  return nodes;
}

// A run has one task. So of the late nodes that have lost some fields to newer jobs, it takes those that have
// lost the same as the first, and `task` is left without those fields. The others get a later run.
Result<std::vector<NodeStatus>> LateNodes(const RunRequest& request, const JobStatus& previous,
                                          std::vector<NodeStatus> selected, protocol::TaskSpec& task) {
  const size_t fields = FieldsSetBy(task).size();
  std::optional<Fields> left_out;
  const auto is_late = [&](const NodeStatus& node, const NodeStatus* earlier) {
    if (!request.nodes.presence_tracker.IsOnline(node.name)) return false;
    const bool skipped = earlier != nullptr && earlier->phase == NodePhase::kSkipped;
    if (earlier != nullptr && !skipped && !NeverGotTheTask(*earlier) &&
        !request.nodes.cache.IsReplaced(*earlier))
      return false;
    if (request.nodes.locks.Superseder(request.kind, task.target, previous.order, node.name) != nullptr)
      return false;
    const Fields lost = FieldsLost(previous.superseded, node.name, task);
    // With nothing left to do, it joins the run only to be shown as superseded.
    if (fields > 0 && lost.size() == fields) return !skipped;
    if (!left_out) left_out = lost;
    return lost == *left_out;
  };
  auto nodes = Merge(
      previous, std::move(selected), [](const NodeStatus& node) { return node.HasEnded(); }, is_late);
  if (std::ranges::all_of(nodes, &NodeStatus::HasEnded)) return Fail(ErrorKind::kNotFound, "no node is new");
  for (const std::string& field : left_out.value_or(Fields())) task.config.Erase(field);
  return nodes;
}

// Every earlier node that is still enrolled keeps its record, which is all that a plan remembers of it. A
// retry forgives the failures. The nodes of a run that makes way for late ones come along.
std::vector<NodeStatus> PlannedNodes(const RunRequest& request, RunTrigger trigger,
                                     const JobStatus& previous) {
  // A run needs a node, and a retry may bring none.
  std::vector<NodeStatus> nodes = Merge(
      previous, request.planned,
      [&](const NodeStatus& node) {
        return request.planned.empty() || request.nodes.cache.Find(node.name) != nullptr;
      },
      [](const NodeStatus&, const NodeStatus*) { return true; });
  std::unordered_set<std::string_view> planned;
  for (const NodeStatus& node : request.planned) planned.insert(node.name);
  for (NodeStatus& node : nodes) {
    if (planned.contains(node.name)) continue;
    const bool comes_along = trigger == RunTrigger::kLateNodes && previous.phase == JobPhase::kInProgress;
    if (!node.HasEnded() || (trigger == RunTrigger::kRetry && node.CountsAsFailed()))
      node = {.name = node.name,
              .phase = comes_along ? NodePhase::kPending : NodePhase::kSkipped,
              .reason_code = comes_along ? ReasonCode::kQueued : ReasonCode::kDeferred,
              .key = node.key,
              .repairs = node.repairs};
    if (!IsRecent(node.repairs, request.now)) node.repairs.latest = WallTime();
  }
  return nodes;
}

Result<std::vector<NodeStatus>> NodesOfRun(const RunRequest& request, RunTrigger trigger,
                                           const JobStatus& previous, protocol::TaskSpec& task) {
  if (request.spec.policy.plan) return PlannedNodes(request, trigger, previous);
  std::vector<NodeStatus> selected = request.nodes.cache.Select(request.spec.run_spec->selection);
  if (selected.empty()) return Fail(ErrorKind::kNotFound, "labelSelector matches no edge node");
  if (trigger == RunTrigger::kNewContent) return selected;
  if (trigger == RunTrigger::kLateNodes) return LateNodes(request, previous, std::move(selected), task);
  const auto still_holds = [&](const NodeStatus& node) {
    return node.CountsAsSucceeded() && !request.nodes.cache.IsReplaced(node);
  };
  return Merge(previous, std::move(selected), still_holds,
               [](const NodeStatus&, const NodeStatus* earlier) { return earlier == nullptr; });
}

}  // namespace

size_t SmallestStatusBytes(protocol::Kind kind, const JobStatus& status, bool packed) {
  const Work& work = status.work;
  const size_t attempts = work.resolve_digests || HasHolds(kind, work.task) ? status.nodes.size() : 0;
  size_t bytes = kStatusFrameBytes + api::StoredBytes(ToJson(work.task).Dump()) +
                 kDigestBytes * work.task.images.size() + SupersededBytes(status.superseded);
  if (packed) return bytes + kPackedStateBytes * status.nodes.size() + api::kPackedAttemptBytes * attempts;
  for (const NodeStatus& node : status.nodes) bytes += api::StoredNameBytes(node);
  return bytes + kAttemptBytes * attempts;
}

size_t SupersededBytes(const Superseded& superseded) {
  size_t bytes = 0;
  for (const auto& [fields, nodes] : superseded) {
    bytes += api::kNameHashBytes * nodes.size();
    for (const std::string& field : fields) bytes += api::StoredBytes(Json(field).Dump()) + 1;
  }
  return bytes;
}

std::optional<RunTrigger> RunTriggerOf(protocol::Kind kind, const JobSpec& spec, const JobStatus& status) {
  if (spec.policy.cancelled) return std::nullopt;
  // A job that could not run gets another chance with any edit.
  if (status.run == 0 && !status.restored) return RunTrigger::kRetry;
  if (!spec.run_spec || !spec.policy.problem.empty()) return std::nullopt;
  const bool retry = spec.policy.retry > status.retry;
  if (status.restored && (!retry || status.run == 0))
    return retry ? std::optional(RunTrigger::kRetry) : std::nullopt;
  if (spec.run_spec->work.content_hash != status.work.content_hash &&
      (retry || InfoOf(kind).reruns_on_edit)) {
    return RunTrigger::kNewContent;
  }
  return retry ? std::optional(RunTrigger::kRetry) : std::nullopt;
}

std::string UnappliedEdit(const JobSpec& spec, const JobStatus& status) {
  if (!spec.run_spec) return "the edited spec is invalid: " + spec.run_spec.error().message;
  if (!spec.policy.problem.empty()) return "the edited spec is invalid: " + spec.policy.problem;
  // A plan's job follows its plan from its next run.
  if (status.run == 0 || spec.policy.plan) return "";
  const Work& work = spec.run_spec->work;
  if (work.content_hash == status.work.content_hash && work.settings_hash == status.work.settings_hash)
    return "";
  return "a run keeps the nodes and settings that it started with: raise spec.rollout.retry to apply the "
         "edit";
}

Result<JobStatus> NextRun(const RunRequest& request, RunTrigger trigger, const JobStatus& previous) {
  const JobSpec& spec = request.spec;
  if (!spec.run_spec) return Forward(spec.run_spec);
  if (!spec.policy.problem.empty()) return Invalid("{}", spec.policy.problem);
  Work work = spec.run_spec->work;
  auto nodes = NodesOfRun(request, trigger, previous, work.task);
  if (!nodes) return Forward(nodes);
  if (nodes->size() > api::kNodesPerJobMax) {
    return Invalid("the job has {} nodes, over the limit of {} nodes: split it", nodes->size(),
                   api::kNodesPerJobMax);
  }

  JobStatus status{.run = previous.run + 1,
                   .start_time = request.now,
                   .work = std::move(work),
                   .nodes = *std::move(nodes),
                   .retry = spec.policy.retry};
  status.superseded = previous.superseded;
  status.work.task.lockstep = request.lockstep && InfoOf(request.kind).supports_lockstep;
  request.nodes.plans.Spare(status.work.task.prune);
  if (!status.work.task.prune.repositories.empty() &&
      ToJson(status.work.task).Dump().size() > protocol::kTaskSpecBytesMax)
    return Invalid("plans keep more images of these repositories than a task can list: prune fewer at once");
  status.work.task.requirements = protocol::RequirementsOf(status.work.task);
  if (InfoOf(request.kind).exclusive) {
    // In lockstep, a run that kept its ticket and gained a node could wait for a later job that waits for it.
    const bool keeps_ticket =
        previous.run > 0 && previous.phase == JobPhase::kInProgress && !status.work.task.lockstep;
    status.lock_ticket = keeps_ticket ? previous.lock_ticket : request.nodes.locks.NextTicket();
  }
  if (trigger != RunTrigger::kNewContent && previous.run > 0) {
    // The nodes that run now must get the digests that the others got, and need no second canary.
    if (status.work.resolve_digests) {
      status.work.task.image_digests = previous.work.task.image_digests;
      status.work.task.digests = previous.work.task.digests;
    }
    status.stage.number = previous.stage.number;
    status.ended_nodes_bytes = previous.ended_nodes_bytes;
    status.ended_nodes_traffic = previous.ended_nodes_traffic;
    status.new_keys = previous.new_keys;
    if (trigger == RunTrigger::kLateNodes) status.forgiven_failures = previous.forgiven_failures;
  }
  if (SmallestStatusBytes(request.kind, status, /*packed=*/true) > request.status_bytes_max) {
    return Invalid(
        "with {} nodes in its status, the job would be over the limit of 1.25 MiB: split it, or use "
        "labelSelector instead of nodeNames",
        status.nodes.size());
  }
  return status;
}

}  // namespace edgejobs::core
