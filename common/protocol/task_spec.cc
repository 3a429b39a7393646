#include "common/protocol/task_spec.h"

#include <algorithm>

#include "common/protocol/capabilities.h"
#include "common/protocol/limits.h"

namespace edgejobs::protocol {

bool HoldsBefore(Kind kind, const TaskSpec& spec, Action action) {
  if (kind == Kind::kImagePrePull) {
    const bool removes_or_retags =
        !spec.remove_images.empty() || spec.pull_always || !spec.image_digests.empty();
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
  object.SetIfAny("allowDowngrade", spec.allow_downgrade).SetIfAny("updateFields", spec.update_fields);
  object.SetIfAny("requires", spec.requirements);
  return object;
}

Result<TaskSpec> ReadTaskSpec(JsonView object) {
  auto requirements = ReadCapabilities(object, "requires");
  if (!requirements) return Forward(requirements);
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
                .update_fields = object["updateFields"].StringMembers(),
                .lockstep = object["lockstep"].Bool(),
                .requirements = *std::move(requirements)};
  if (const size_t count = spec.images.size() + spec.remove_images.size(); count > kImagesMax) {
    return Invalid("{} images are over the limit of {} images", count, kImagesMax);
  }
  if (!spec.image_digests.empty() && spec.image_digests.size() != spec.images.size()) {
    return Invalid("imageDigests must have one entry for each image");
  }
  if (spec.retry_times < 0) return Invalid("retryTimes is {}, and cannot be negative", spec.retry_times);
  return spec;
}

}  // namespace edgejobs::protocol
