#include "broker-bridge/api/plan.h"

#include <numeric>

#include "broker-bridge/api/edge_node.h"
#include "common/base/text.h"
#include "common/protocol/limits.h"

namespace edgejobs::api {
namespace {

// In the order of PlanNodeState.
constexpr auto kCountFields = std::to_array<std::string_view>(
    {"matching", "updating", "waiting", "failed", "drifted", "conflicting", "offline"});

Json WriteCounts(const PlanCounts& counts) {
  Json summary =
      Json::Object({{"total", counts.Total()},
                    {"withoutInventory", counts.without_inventory},
                    {"progress", fmt::format("{}/{}", counts[PlanNodeState::kMatching], counts.Online())}});
  for (size_t state = 0; state < kCountFields.size(); ++state)
    summary.Set(kCountFields.at(state), counts.by_state.at(state));
  return summary;
}

PlanCounts ReadCounts(JsonView summary) {
  const auto count = [&](std::string_view field) -> size_t {
    return std::max<int64_t>(0, summary[field].Integer());
  };
  PlanCounts counts{.without_inventory = count("withoutInventory")};
  for (size_t state = 0; state < kCountFields.size(); ++state)
    counts.by_state.at(state) = count(kCountFields.at(state));
  return counts;
}

constexpr size_t kAuthorBytesMax = 253;

Json WriteRevision(const Revision& revision) {
  Json entry = Json::Object({{"revision", revision.number},
                             {"id", revision.id},
                             {"time", FormatTime(revision.time)},
                             {"content", Json::Parse(revision.content).value_or(Json::Object())}});
  entry.SetIfAny("undoTo", revision.undo_to).SetIfAny("skipsStages", revision.skips_stages);
  entry.SetIfAny("rolledOut", revision.rolled_out).SetIfAny("stopReason", revision.stop_reason);
  entry.SetIfAny("sources", revision.sources).SetIfAny("interrupts", revision.interrupts);
  return entry.SetIfAny("author", revision.author);
}

WallTime TimeOrZero(JsonView time) { return ParseTime(time.String()).value_or(WallTime()); }

Revision ReadRevision(JsonView entry) {
  return {.number = entry["revision"].Integer(),
          .id = entry["id"].String(),
          .time = TimeOrZero(entry["time"]),
          .content = entry["content"].Dump(),
          .undo_to = entry["undoTo"].Integer(),
          .skips_stages = entry["skipsStages"].Bool(),
          .rolled_out = entry["rolledOut"].Bool(),
          .stop_reason = entry["stopReason"].String(),
          .sources = entry["sources"].String(),
          .interrupts = entry["interrupts"].Bool(),
          .author = entry["author"].String()};
}

Json WritePlanConditions(const PlanStatus& status) {
  const auto condition = [&](std::string_view type, bool holds, std::string_view reason,
                             const std::string& message, WallTime since) {
    return Json::Object({{"type", type},
                         {"status", holds ? "True" : "False"},
                         {"reason", reason},
                         {"message", message},
                         {"observedGeneration", status.observed_generation},
                         {"lastTransitionTime", FormatTime(since)}});
  };
  Json conditions =
      Json::Array({condition("Ready", status.phase == PlanPhase::kReady, kPlanPhases.Of(status.phase),
                             status.reason, status.ready_changed_at)});
  if (!status.conflict.empty())
    conditions.Add(condition("Conflict", true, "SameTarget", status.conflict, status.conflict_changed_at));
  return conditions;
}

PlanStatus ReadPlanStatus(JsonView status) {
  const JsonView conflict = status["conditions"].At(1);
  PlanStatus read{.identity = status["identity"].String(),
                  .observed_generation = status["observedGeneration"].Integer(),
                  .epoch = status["epoch"].Integer(),
                  .retry = status["retry"].Integer(),
                  .retries = status["retries"].Integer(),
                  .adopted_epoch = status["adoptedEpoch"].Integer(),
                  .phase = kPlanPhases.Parse(status["phase"].String()).value_or(PlanPhase::kProgressing),
                  .reason = status["reason"].String(),
                  .counts = ReadCounts(status["summary"]),
                  .without_inventory = status["withoutInventory"].Strings(),
                  .conflict = conflict["message"].String(),
                  .ready_changed_at = TimeOrZero(status["conditions"].At(0)["lastTransitionTime"]),
                  .conflict_changed_at = TimeOrZero(conflict["lastTransitionTime"])};
  for (const JsonView entry : status["revisions"].Items()) read.revisions.push_back(ReadRevision(entry));
  if (const JsonView restored = status["restored"]; restored.Exists())
    read.restored = Pause{restored["reason"].String(), restored["resume"].Integer()};
  for (const JsonView node : status["differing"].Items()) {
    read.differing.push_back({node["nodeName"].String(),
                              kPlanNodeStates.Parse(node["state"].String()).value_or(PlanNodeState::kWaiting),
                              node["reason"].String()});
  }
  for (const JsonView job : status["jobs"].Items()) {
    if (const auto kind = protocol::ParseKind(job["kind"].String()))
      read.jobs.push_back({*kind, job["name"].String()});
  }
  return read;
}

}  // namespace

size_t PlanCounts::Total() const { return std::accumulate(by_state.begin(), by_state.end(), size_t{0}); }

PlanSnapshot ReadPlan(JsonView plan) {
  const JsonView metadata = plan["metadata"];
  const JsonView annotations = metadata["annotations"];
  PlanSnapshot snapshot{.ref = {metadata["name"].String(), metadata["uid"].String()},
                        .resource_version = metadata["resourceVersion"].String(),
                        .generation = metadata["generation"].Integer(),
                        .deleting = metadata["deletionTimestamp"].Exists(),
                        .created = TimeOrZero(metadata["creationTimestamp"]),
                        .labels = metadata["labels"].StringMembers(),
                        .annotated_identity = annotations[kIdentityAnnotation].String(),
                        .undo_to = ParseInteger(annotations[kUndoAnnotation].String()).value_or(0),
                        .author = Shorten(annotations[kAuthorAnnotation].String(), kAuthorBytesMax),
                        .spec_fields = plan["spec"],
                        .spec = ReadPlanSpec(plan["spec"])};
  if (plan["status"]["identity"].Exists()) snapshot.status = ReadPlanStatus(plan["status"]);
  if (!snapshot.spec && snapshot.status && !snapshot.status->revisions.empty())
    snapshot.kept_claim = ReadClaim(plan["spec"], snapshot.status->revisions.back().content);
  return snapshot;
}

Json WritePlanStatus(const PlanStatus& status) {
  const auto write_node = [](const DifferingNode& node) {
    return Json::Object(
        {{"nodeName", node.name}, {"state", kPlanNodeStates.Of(node.state)}, {"reason", node.reason}});
  };
  const auto write_job = [](const PlanJob& job) {
    return Json::Object({{"kind", InfoOf(job.kind).name}, {"name", job.name}});
  };
  Json object = Json::Object({{"identity", status.identity},
                              {"observedGeneration", status.observed_generation},
                              {"epoch", status.epoch},
                              {"phase", kPlanPhases.Of(status.phase)},
                              {"summary", WriteCounts(status.counts)},
                              {"conditions", WritePlanConditions(status)}});
  if (!status.revisions.empty()) object.Set("revision", status.revisions.back().number);
  object.SetIfAny("revisions", Json::ArrayOf(status.revisions, WriteRevision));
  object.SetIfAny("retry", status.retry)
      .SetIfAny("retries", status.retries)
      .SetIfAny("adoptedEpoch", status.adopted_epoch)
      .SetIfAny("reason", status.reason);
  if (status.restored)
    object.Set("restored",
               Json::Object({{"reason", status.restored->reason}, {"resume", status.restored->resume}}));
  object.SetIfAny("differing", Json::ArrayOf(status.differing, write_node));
  object.SetIfAny("withoutInventory", status.without_inventory);
  object.SetIfAny("jobs", Json::ArrayOf(status.jobs, write_job));
  return object;
}

std::string PlanStatusUpdate(const PlanRef& plan, const std::string& resource_version,
                             const PlanStatus& status) {
  const Json metadata =
      Json::Object({{"name", plan.name}, {"uid", plan.uid}, {"resourceVersion", resource_version}});
  return Json::Object({{"apiVersion", kEdgeNodeApiVersion},
                       {"kind", kPlanKind},
                       {"metadata", metadata},
                       {"status", WritePlanStatus(status)}})
      .Dump();
}

protocol::PlanRevision RevisionRef(const std::string& plan, const PlanStatus& status,
                                   const Revision& revision) {
  return {plan, status.RevisionEpoch(), revision.number, revision.id};
}

std::string PlanJobName(const protocol::PlanRevision& revision, protocol::Kind kind) {
  // In the order of Kind.
  constexpr auto kSteps = std::to_array<std::string_view>({"pull", "upgrade", "config"});
  // An earlier plan of this name may have left jobs with the same numbers.
  constexpr size_t kIdDigits = 6;
  return fmt::format("{}-{}-{}-{}", revision.plan, revision.number, kSteps.at(static_cast<size_t>(kind)),
                     revision.id.substr(0, kIdDigits));
}

Json NewPlanJob(const PlanRef& plan, const PlanJob& job, Labels labels, Json spec) {
  labels[std::string(kPlanLabel)] = plan.name;
  const Json owner = Json::Object({{"apiVersion", kEdgeNodeApiVersion},
                                   {"kind", kPlanKind},
                                   {"name", plan.name},
                                   {"uid", plan.uid},
                                   {"controller", true}});
  const Json metadata =
      Json::Object({{"name", job.name}, {"labels", labels}, {"ownerReferences", Json::Array({owner})}});
  Json object =
      Json::Object({{"apiVersion", kJobApiVersion}, {"kind", InfoOf(job.kind).name}, {"metadata", metadata}});
  return object.Set("spec", std::move(spec));
}

}  // namespace edgejobs::api
