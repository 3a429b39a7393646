#include "broker-bridge/api/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "broker-bridge/api/kubeedge_status.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/spec.h"
#include "broker-bridge/api/status_json.h"

namespace edgejobs::api {
namespace {

// Room for the managedFields entry that our first write adds.
constexpr size_t kBookkeepingBytes = 2048;

bool CanChangeOrRemove(const JobSnapshot& snapshot) {
  const auto removes_or_retags = [](const Work& work) {
    return work.task.RemovesImages() || work.task.pull_always || work.resolve_digests;
  };
  return InfoOf(snapshot.ref.kind).changes_target ||
         (snapshot.spec.run_spec && removes_or_retags(snapshot.spec.run_spec->work)) ||
         (snapshot.status && removes_or_retags(snapshot.status->work));
}

// Each has its state already.
void AddDetail(std::vector<NodeStatus>& in_full, std::vector<NodeStatus>& nodes) {
  std::unordered_map<std::string_view, NodeStatus*> by_name;
  for (NodeStatus& node : in_full) by_name.emplace(node.name, &node);
  for (NodeStatus& node : nodes) {
    const auto found = by_name.find(node.name);
    if (found == by_name.end()) continue;
    node.reason = std::move(found->second->reason);
    node.progress = std::move(found->second->progress);
  }
}

}  // namespace

std::string PluralOf(protocol::Kind kind) { return fmt::format("{}s", InfoOf(kind).lower_case); }

JobSnapshot ReadJob(protocol::Kind kind, JsonView job) {
  const JsonView metadata = job["metadata"];
  const JsonView status = job["status"];
  JobSnapshot snapshot{.ref = {kind, metadata["name"].String(), metadata["uid"].String()},
                       .resource_version = metadata["resourceVersion"].String(),
                       .generation = metadata["generation"].Integer(),
                       .deleting = metadata["deletionTimestamp"].Exists(),
                       .bytes_without_status =
                           kBookkeepingBytes + StoredBytes(metadata.Dump()) + StoredBytes(job["spec"].Dump()),
                       .spec = ReadSpec(kind, job["spec"]),
                       .status = ReadStatus(status),
                       .created = ParseTime(metadata["creationTimestamp"].String()).value_or(WallTime()),
                       .labels = metadata["labels"].StringMembers(),
                       .finalizers = metadata["finalizers"].Strings(),
                       .annotated_identity = metadata["annotations"][kIdentityAnnotation].String()};
  if (snapshot.status) snapshot.damage = FindDamage(status, *snapshot.status, snapshot.spec);
  if (snapshot.status && status["packedNodes"].Exists())
    snapshot.packed = ReadPackedNodes(status["packedNodes"]);
  Policy& policy = snapshot.spec.policy;
  // A confirmation that was copied from another job, as by a restore, counts for nothing.
  const JsonView confirmed_uid = job["spec"]["confirmation"]["uid"];
  if (confirmed_uid.Exists() && confirmed_uid.String() != snapshot.ref.uid) policy.confirmation = {};
  if (!snapshot.status && !(status["phase"].String().empty() && status["state"].String().empty())) {
    snapshot.begun_by_kubeedge = policy.retry == 0;
    if (!snapshot.begun_by_kubeedge) snapshot.status = AdoptStatus(status);
  }
  return snapshot;
}

std::string WriteIdOf(const JobSnapshot& snapshot) {
  return snapshot.status ? snapshot.status->write_id : "";
}

void Unpack(JobSnapshot& snapshot, NodeSetContents sets) {
  if (!snapshot.packed || !snapshot.status) return;
  const PackedNodes packed = *std::exchange(snapshot.packed, std::nullopt);
  Result<std::vector<NodeStatus>> states = UnpackNodes(packed);
  std::string damage = states ? "" : states.error().message;
  std::vector<NodeStatus> nodes;
  if (states) nodes.swap(*states);
  size_t next = 0;
  for (const NodeSetRef& set : packed.sets) {
    std::vector<std::string> names = std::move(sets[set.name]);
    if (!states) {
      for (std::string& name : names)
        nodes.push_back({std::move(name), NodePhase::kUnknown, ReasonCode::kStatusDamaged});
    } else if (names.size() == set.nodes) {
      for (size_t member = 0; member < names.size(); ++member)
        nodes[next + member].name = std::move(names[member]);
    } else {
      damage = fmt::format("its NodeSet {} is missing", Quoted(set.name));
    }
    next += set.nodes;
  }
  if (!damage.empty()) std::erase_if(nodes, [](const NodeStatus& node) { return node.name.empty(); });

  JobStatus& status = *snapshot.status;
  AddDetail(status.nodes, nodes);
  status.nodes = std::move(nodes);
  if (damage.empty()) status.node_sets = packed.sets;
  if (snapshot.damage.empty()) snapshot.damage = std::move(damage);
}

std::string StatusUpdate(const protocol::JobRef& job, const std::string& resource_version,
                         const JobStatus& status, const StatusLayout& layout) {
  const Json metadata =
      Json::Object({{"name", job.name}, {"uid", job.uid}, {"resourceVersion", resource_version}});
  return fmt::format(R"({{"apiVersion":"{}","kind":"{}","metadata":{},"status":{}}})", kJobApiVersion,
                     InfoOf(job.kind).name, metadata.Dump(), WriteStatus(status, layout));
}

Json AnnotationPatch(const std::string& identity, const std::string& resource_version) {
  const Json annotations = Json::Object({{kIdentityAnnotation, identity}});
  return Json::Object(
      {{"metadata", Json::Object({{"resourceVersion", resource_version}, {"annotations", annotations}})}});
}

bool NeedsAnnotation(const JobSnapshot& snapshot) {
  return CanChangeOrRemove(snapshot) && !HasNameOf(snapshot.ref, snapshot.annotated_identity);
}

bool IsRestored(const JobSnapshot& snapshot) {
  const std::optional<JobStatus>& status = snapshot.status;
  if (status && status->identity == IdentityOf(snapshot.ref)) return status->restored;
  return IsOfEarlierNamesake(snapshot.ref, snapshot.annotated_identity) ||
         (status && IsOfEarlierNamesake(snapshot.ref, status->identity) && CanChangeOrRemove(snapshot));
}

}  // namespace edgejobs::api
