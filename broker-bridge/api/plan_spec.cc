#include "broker-bridge/api/plan_spec.h"

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/api/limits.h"
#include "common/base/text.h"
#include "common/protocol/image_name.h"
#include "common/protocol/versions.h"

namespace edgejobs::api {
namespace {

bool HasStep(JsonView spec, protocol::Kind kind) {
  if (kind == protocol::Kind::kConfigUpdate) return HasConfigFields(spec);
  return InfoOf(kind).lists_images ? !spec["images"].Items().empty()
                                   : !Trim(spec["version"].String()).empty();
}

bool ChangesTarget(JsonView spec) {
  return HasStep(spec, protocol::Kind::kNodeUpgrade) || HasStep(spec, protocol::Kind::kConfigUpdate);
}

void CopyFields(JsonView from, std::initializer_list<std::string_view> names, Json& to) {
  for (const std::string_view name : names) {
    if (from[name].Exists()) to.Set(name, from[name]);
  }
}

Json WorkFields(JsonView spec, protocol::Kind kind) {
  Json fields = Json::Object();
  if (kind == protocol::Kind::kImagePrePull) {
    CopyFields(spec, {"images", "pin", "imageSecrets", "retryTimes", "checkItems"}, fields);
    return fields;
  }
  CopyFields(spec, {"target", "requireConfirmation"}, fields);
  if (kind == protocol::Kind::kConfigUpdate) {
    for (const std::string_view field : kConfigFields) CopyFields(spec, {field}, fields);
    return fields;
  }
  CopyFields(spec, {"version", "image", "imageDigestGatter", "checkItems"}, fields);
  // Without `image`, the Secret can only be meant for `images`.
  if (spec["image"].Exists() || !HasStep(spec, protocol::Kind::kImagePrePull))
    CopyFields(spec, {"imageSecrets"}, fields);
  return fields.Set("allowDowngrade", true);
}

Json RolloutFields(JsonView spec, protocol::Kind kind, const PlanJobState& state) {
  const JsonView planned = spec["rollout"];
  Json rollout = Json::Object();
  CopyFields(planned, {"onFailure", "paused", "resume", "window", "offlineWaitSeconds"}, rollout);
  // A pull harms no service, so the stages are spent on the change that follows it.
  if (state.has_stages && (InfoOf(kind).changes_target || !ChangesTarget(spec)))
    CopyFields(planned, {"stages"}, rollout);
  if (state.ignores_failures) rollout.Set("onFailure", "Continue");
  if (const JsonView group = planned["perGroup"]; group.Exists())
    rollout.Set("perGroup", Json(group).Set("acrossJobs", group["acrossJobs"].Bool(true)));
  return rollout.SetIfAny("retry", state.retry);
}

std::string ContentOfPlan(JsonView spec) {
  Json content = Json::Object();
  for (const std::string_view field : kPlanContentFields) content.SetIfAny(field, spec[field]);
  if (const JsonView registry = spec["imageDigestGatter"]["registryAPI"]; registry.Exists()) {
    content.Set("imageDigestGatter",
                Json(spec["imageDigestGatter"]).Set("registryAPI", Json(registry).Erase("token")));
  }
  return content.Dump();
}

Result<std::optional<protocol::Probe>> ProbeFor(const protocol::TaskSpec& task) {
  if (!task.version.empty()) return std::nullopt;
  for (const std::string& image : task.images) {
    if (const auto name = ParseImage(image); !name) return name.error().In("images has " + Quoted(image));
  }
  protocol::Probe probe{"", task.images, task.pin, task.target, task.config};
  probe.id = ShortHash(ToJson(probe));
  return probe;
}

Result<> CheckUnusedFields(JsonView spec) {
  if (!HasStep(spec, protocol::Kind::kImagePrePull) && !ChangesTarget(spec))
    return Invalid("the plan asks for nothing: give images, version, or config values or files");
  for (const char* field : {"image", "imageDigestGatter"}) {
    if (spec[field].Exists() && !HasStep(spec, protocol::Kind::kNodeUpgrade))
      return Invalid("{} needs a version", field);
  }
  const std::string on_drift = spec["onDrift"].String();
  if (!on_drift.empty() && on_drift != "Repair" && on_drift != "Report")
    return Invalid("onDrift is {}: use Repair or Report", Quoted(on_drift));
  return {};
}

}  // namespace

PlanStep::Match PlanStep::MatchOf(const protocol::Inventory* inventory,
                                  const std::string& own_probe_id) const {
  if (inventory == nullptr || (InfoOf(kind).lists_images && !inventory->images)) return Match::kNeedsSuccess;
  if (probe) {
    const std::optional<bool> holds =
        own_probe_id.empty() ? inventory->Holds(*probe) : inventory->Holds({.id = own_probe_id});
    if (!holds) return Match::kNeedsProbe;
    return *holds ? Match::kMatches : Match::kDiffers;
  }
  const protocol::TaskSpec& task = work.task;
  const protocol::TargetState* target = inventory->FindTarget(task.target);
  if (target == nullptr || target->version.empty() || !FitsTag(target->version, task.version))
    return Match::kDiffers;
  const bool version_tells = task.digests.empty() && !work.resolve_digests;
  return version_tells && IsSameVersion(target->version, task.version) ? Match::kMatches
                                                                       : Match::kNeedsSuccess;
}

std::string PlanStep::DescribeDifference(const protocol::Inventory* inventory) const {
  if (inventory == nullptr) return "has no inventory";
  if (InfoOf(kind).lists_images) {
    if (!inventory->images) return "has no list of its images";
    for (const std::string& image : work.task.images) {
      const protocol::ListedImage* listed = FindImage(*inventory->images, image);
      if (listed == nullptr) return "lacks the image " + image;
      if (work.task.pin && !listed->pinned) return "has not pinned the image " + image;
    }
    return "lacks an image";
  }
  const protocol::TargetState* target = inventory->FindTarget(work.task.target);
  if (target == nullptr) return "has no target " + Quoted(work.task.target);
  if (probe) {
    return fmt::format("{} other config values in {}", inventory->Holds(*probe) ? "has" : "may have",
                       target->name);
  }
  return fmt::format("has {} {}", target->name,
                     target->version.empty() ? "in a version that it cannot tell" : target->version);
}

std::optional<std::string> PlanSpec::Target() const {
  if (!InfoOf(steps.back().kind).changes_target) return std::nullopt;
  return steps.back().work.task.target;
}

Result<PlanSpec> ReadPlanSpec(JsonView spec) {
  if (const auto checked = CheckUnusedFields(spec); !checked) return Forward(checked);
  PlanSpec plan{.content = ContentOfPlan(spec), .repairs_drift = spec["onDrift"].String() != "Report"};
  if (const size_t bytes = StoredBytes(plan.content); bytes > kPlanContentBytesMax) {
    return Invalid("its images and values take {} KiB, over the limit of {} KiB", bytes >> 10,
                   kPlanContentBytesMax >> 10);
  }
  const PlanJobState example{.revision = {"plan", 1, 1, "id"}, .retry = spec["rollout"]["retry"].Integer()};
  for (const protocol::KindInfo& info : protocol::AllKinds()) {
    if (!HasStep(spec, info.kind)) continue;
    JobSpec job = ReadSpec(info.kind, PlanJobSpec(spec, info.kind, example));
    if (!job.run_spec) return Forward(job.run_spec);
    if (!job.policy.problem.empty()) return Invalid("{}", job.policy.problem);
    auto probe = ProbeFor(job.run_spec->work.task);
    if (!probe) return Forward(probe);
    plan.steps.push_back({info.kind, std::move(job.run_spec->work), *std::move(probe), job.policy.stages});
    plan.selection = std::move(job.run_spec->selection);
    if (!InfoOf(info.kind).downloads) job.policy.transfer = plan.policy.transfer;
    plan.policy = std::move(job.policy);
  }
  return plan;
}

Result<PlanSpec> ReadClaim(JsonView spec, const std::string& content) {
  Json claim = Json::Parse(content).value_or(Json::Object());
  CopyFields(spec, {"nodeNames", "labelSelector"}, claim.Erase("imageDigestGatter"));
  return ReadPlanSpec(claim);
}

Json PlanJobSpec(JsonView plan_spec, protocol::Kind kind, const PlanJobState& state) {
  Json fields = WorkFields(plan_spec, kind);
  CopyFields(plan_spec, {"nodeNames", "labelSelector", "concurrency", "timeoutSeconds", "failureTolerate"},
             fields);
  const std::string_view template_field = InfoOf(kind).template_field;
  Json spec = template_field.empty() ? std::move(fields) : Json::Object({{template_field, fields}});
  spec.Set("rollout", RolloutFields(plan_spec, kind, state));
  if (InfoOf(kind).downloads) CopyFields(plan_spec, {"transfer"}, spec);
  const std::string settings = ShortHash(spec);
  return spec.Set("plan", ToJson(state.revision).Set("settings", settings));
}

}  // namespace edgejobs::api
