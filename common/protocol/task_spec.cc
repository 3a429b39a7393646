#include "common/protocol/task_spec.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/protocol/limits.h"

namespace edgejobs::protocol {
namespace {

struct Capability {
  std::string_view name;
  std::string_view since;  // The first version that has it.
  bool (*is_required_by)(const TaskSpec&);
};

// Without a named target, the key may be that of any program's config.
bool SetsOwnKey(const TaskSpec& spec, std::string_view key) {
  return spec.target == "self" && spec.config.Parts().contains(std::string(key));
}

// Oldest first. Each must work under the launcher and the unit of 0.1.0, which no job replaces. None may be
// required by a task that an older agent does right, nor by an upgrade of `self`.
constexpr auto kCapabilities = std::to_array<Capability>({
    {"MinFreeDisk", "0.2.0", [](const TaskSpec& spec) { return SetsOwnKey(spec, "minFreeDiskPercent"); }},
    {"InventoryInterval", "0.2.0",
     [](const TaskSpec& spec) { return SetsOwnKey(spec, "inventoryInterval"); }},
    {"Prune", "0.2.0", [](const TaskSpec& spec) { return !spec.prune.repositories.empty(); }},
    // The bridge also requires it for a limit or a window, which are not part of the task.
    {kTransferCapability, "0.2.0",
     [](const TaskSpec& spec) {
       const auto turns_on = [&](const char* key) {
         const auto text = spec.config.update_fields.find(key);
         const bool clears = std::ranges::count(spec.config.remove_fields, key) > 0 ||
                             (text != spec.config.update_fields.end() && text->second.empty());
         return SetsOwnKey(spec, key) && !clears;
       };
       return turns_on("bandwidthLimit") || turns_on("share");
     }},
    {kShareCapability, "0.2.0", [](const TaskSpec& /*spec*/) { return false; }},
    {"TypedValues", "0.2.0", [](const TaskSpec& spec) { return !spec.config.values.empty(); }},
    {"RemoveFields", "0.2.0", [](const TaskSpec& spec) { return !spec.config.remove_fields.empty(); }},
    {"NodeValues", "0.2.0", [](const TaskSpec& spec) { return spec.config.HasSources(); }},
    {"Restart", "0.2.0", [](const TaskSpec& spec) { return spec.restart; }},
    {kLogsCapability, "0.2.0", [](const TaskSpec& /*spec*/) { return false; }},
});

bool IsCapabilityName(std::string_view name) {
  return !name.empty() && name.size() <= kCapabilityBytesMax && IsAlphanumericOr("", name);
}

}  // namespace

bool HoldsBefore(Kind kind, const TaskSpec& spec, Action action) {
  if (InfoOf(kind).lists_images) {
    const bool removes_or_retags = spec.RemovesImages() || spec.pull_always || !spec.image_digests.empty();
    return action == Action::kPull && (removes_or_retags || spec.lockstep);
  }
  return action == Action::kBackUp || (action == Action::kUpgrade && spec.lockstep);
}

bool HasHolds(Kind kind, const TaskSpec& spec) {
  return std::ranges::any_of(InfoOf(kind).flow,
                             [&](const Transition& row) { return HoldsBefore(kind, spec, row.action); });
}

std::vector<std::string> ImagesNamedBy(const TaskSpec& spec) {
  if (spec.repository.empty()) return spec.images;
  return {fmt::format("{}:{}", spec.repository, spec.version)};
}

Json ToJson(const TaskSpec& spec) {
  Json object = Json::Object();
  object.SetIfAny("checkItems", spec.check_items).SetIfAny("lockstep", spec.lockstep);
  object.SetIfAny("images", spec.images).SetIfAny("retryTimes", spec.retry_times);
  object.SetIfAny("imagePullPolicy", spec.pull_always ? "Always" : "").SetIfAny("pin", spec.pin);
  object.SetIfAny("removeImages", spec.remove_images).SetIfAny("imageDigests", spec.image_digests);
  object.SetIfAny("target", spec.target).SetIfAny("requireConfirmation", spec.require_confirmation);
  object.SetIfAny("version", spec.version)
      .SetIfAny("image", spec.repository)
      .SetIfAny("digests", spec.digests);
  object.SetIfAny("allowDowngrade", spec.allow_downgrade).SetIfAny("restart", spec.restart);
  WriteConfigChange(spec.config, object);
  object.SetIfAny("requires", spec.requirements);
  if (spec.plan) object.Set("plan", ToJson(*spec.plan));
  if (const Prune& prune = spec.prune; !prune.repositories.empty()) {
    object.Set("prune", Json::Object({{"repositories", prune.repositories}, {"keep", prune.keep}})
                            .SetIfAny("sparedImages", prune.spared_images)
                            .SetIfAny("sparedTags", prune.spared_tags));
  }
  return object.SetIfAny("needsGrants", spec.needs_grants);
}

Result<TaskSpec> ReadTaskSpec(JsonView object) {
  auto requirements = ReadCapabilities(object, "requires");
  if (!requirements) return Forward(requirements);
  const JsonView prune = object["prune"];
  TaskSpec spec{.check_items = object["checkItems"].Strings(),
                .images = object["images"].Strings(),
                .retry_times = object["retryTimes"].Integer(),
                .pull_always = object["imagePullPolicy"].String() == "Always",
                .pin = object["pin"].Bool(),
                .remove_images = object["removeImages"].Strings(),
                .image_digests = object["imageDigests"].Strings(),
                .target = object["target"].String(),
                .require_confirmation = object["requireConfirmation"].Bool(),
                .version = object["version"].String(),
                .repository = object["image"].String(),
                .digests = object["digests"].StringMembers(),
                .allow_downgrade = object["allowDowngrade"].Bool(),
                .config = ReadConfigChange(object),
                .lockstep = object["lockstep"].Bool(),
                .requirements = *std::move(requirements),
                .prune = {prune["repositories"].Strings(), prune["keep"].Integer(),
                          prune["sparedImages"].Strings(), prune["sparedTags"].Strings()},
                .needs_grants = object["needsGrants"].Bool(),
                .restart = object["restart"].Bool()};
  if (spec.prune.keep < 0) return Invalid("prune.keep is {}, and cannot be negative", spec.prune.keep);
  if (const size_t count = spec.images.size() + spec.remove_images.size(); count > kImagesMax) {
    return Invalid("{} images are over the limit of {} images", count, kImagesMax);
  }
  if (!spec.image_digests.empty() && spec.image_digests.size() != spec.images.size()) {
    return Invalid("imageDigests must have one entry for each image");
  }
  if (spec.retry_times < 0) return Invalid("retryTimes is {}, and cannot be negative", spec.retry_times);
  if (object["plan"].Exists()) {
    auto plan = ReadPlanRevision(object["plan"]);
    if (!plan) return Forward(plan);
    spec.plan = *std::move(plan);
  }
  return spec;
}

std::vector<std::string> OwnCapabilities() {
  std::vector<std::string> names;
  names.reserve(kCapabilities.size());
  for (const Capability& capability : kCapabilities) names.emplace_back(capability.name);
  return names;
}

std::vector<std::string> RequirementsOf(const TaskSpec& spec) {
  std::vector<std::string> names;
  for (const Capability& capability : kCapabilities) {
    if (capability.is_required_by(spec)) names.emplace_back(capability.name);
  }
  return names;
}

std::vector<std::string> Unmet(std::vector<std::string> requirements,
                               const std::vector<std::string>& capabilities) {
  std::erase_if(requirements,
                [&](const std::string& name) { return std::ranges::count(capabilities, name) > 0; });
  return requirements;
}

std::string ExplainUnmet(const std::vector<std::string>& unmet) {
  std::string_view since;
  for (const Capability& capability : kCapabilities) {
    if (std::ranges::count(unmet, capability.name) > 0) since = capability.since;
  }
  const bool known = Unmet(unmet, OwnCapabilities()).empty();
  return fmt::format("the node's agent lacks {}: upgrade the agent to {}, then retry", Join(unmet, ", "),
                     known ? fmt::format("{} or later", since) : "the newest release");
}

TaskSpec WithNewerAgentCheck(TaskSpec spec) {
  if (!spec.requirements.empty()) spec.check_items.emplace(spec.check_items.begin(), kNewerAgentCheck);
  return spec;
}

TaskSpec WithoutNewerAgentCheck(TaskSpec spec) {
  if (!spec.requirements.empty()) std::erase(spec.check_items, kNewerAgentCheck);
  return spec;
}

Result<std::vector<std::string>> ReadCapabilities(JsonView object, std::string_view key) {
  const JsonView list = object[key];
  std::vector<std::string> names = list.Strings();
  if ((list.Exists() && !list.IsArray()) || names.size() > kCapabilitiesMax ||
      !std::ranges::all_of(names, IsCapabilityName)) {
    return Invalid("{} must list at most {} names of 1 to {} letters and digits", key, kCapabilitiesMax,
                   kCapabilityBytesMax);
  }
  return names;
}

}  // namespace edgejobs::protocol
