#include "broker-bridge/cli/plans/plan_flags.h"

#include <algorithm>

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/api/plan_spec.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/protocol/versions.h"

namespace edgejobs::cli {
namespace {

// What `--clear` can remove. Most parts have the name of the flag that sets them.
struct Part {
  std::string_view name;
  std::string_view fields;   // With spaces between.
  std::string_view section;  // The member of the spec that holds them, if any.
};
constexpr auto kParts = std::to_array<Part>({{"images", "images pin retryTimes"},
                                             {"version", "version image imageDigestGatter"},
                                             {"values", "updateFields values removeFields fieldsFrom"},
                                             {"files", "filesFrom"},
                                             {"image", "image"},
                                             {"digest", "imageDigestGatter"},
                                             {"target", "target"},
                                             {"check", "checkItems"},
                                             {"image-secret", "imageSecrets"},
                                             {"node-timeout", "timeoutSeconds"},
                                             {"tolerance", "failureTolerate"},
                                             {"offline-wait", "offlineWaitSeconds", "rollout"},
                                             {"on-failure", "onFailure", "rollout"},
                                             {"per-group", "perGroup", "rollout"},
                                             {"canary", "stages", "rollout"},
                                             {"window", "window", "rollout"},
                                             {"bandwidth-limit", "bandwidthLimit", "transfer"},
                                             {"site-label", "siteLabel", "transfer"},
                                             {"deltas", "deltas deltaRepository", "transfer"},
                                             {"delta-repository", "deltaRepository", "transfer"},
                                             {"download-window", "window", "transfer"}});

constexpr std::string_view kPlanWithEveryPart = R"({
  "nodeNames": ["any"], "images": ["any"], "version": "v1.0.0", "image": "any.example/any", "updateFields": {"*": ""},
  "rollout": {"stages": [{"nodes": 1}], "window": {"days": ["Mon"]}, "perGroup": {"labelKey": "any"}}})";

Result<> CheckVersion(std::string_view version) {
  return IsVersion(version) ? Result<>() : Invalid("must look like v1.2.0 or v1.2.0-beta.1");
}

bool HasFixedDigest(JsonView spec) {
  return !Json(spec["imageDigestGatter"]).Erase("registryAPI").View().Members().empty();
}

}  // namespace

void PlanFlags::Declare(CommandLine& line) {
  line_ = &line;
  DeclareContent(line);
  work_.Declare(line, std::nullopt);
  DeclareRemovals(line);
  pace_.Declare(line, std::nullopt);
  // Flags that fail even on a plan with every part are wrong whatever the cluster holds.
  line.CheckTogether([this] { return WithoutValue(Spec(*Json::Parse(kPlanWithEveryPart), "default")); });
}

void PlanFlags::DeclareContent(CommandLine& line) {
  line.Add("version", "The version that the target should have, such as v1.2.0; it may be a lower one",
           version_)
      .ValueName("VERSION")
      .Check(CheckVersion)
      .Under(kWorkHeading);
  version_image_.Declare(line);
  line.Add("images", "The images that each node should have, in place of those that the plan lists", images_)
      .ValueName("IMAGE")
      .Check(CheckImageName)
      .Under(kWorkHeading);
  pull_.Declare(line);
  config_.Declare(line, /*is_plan=*/true);
  line.Add("on-drift", "What to do about a node that ceases to match; the default is Repair", on_drift_)
      .ValueName("ACTION")
      .Choices({"Repair", "Report"})
      .Under(kWorkHeading);
}

void PlanFlags::DeclareRemovals(CommandLine& line) {
  const std::string heading = "What to take out of the plan (nodes keep what they have)";
  line.Add("unset", "A key of the config that the plan sets or removes, or file:NAME; may be repeated",
           unset_keys_)
      .ValueName("KEY")
      .Verbatim()
      .Under(heading);
  std::vector<std::string> names;
  names.reserve(kParts.size());
  for (const Part& part : kParts) names.emplace_back(part.name);
  line.Add("clear", "These parts, before the other flags apply", cleared_)
      .ValueName("PART")
      .Choices(std::move(names))
      .Under(heading);
}

void PlanFlags::Remove(Json& spec) const {
  for (const std::string& key : unset_keys_) EraseConfigPart(key, spec);
  for (const std::string& name : cleared_) {
    const Part& part = *std::ranges::find(kParts, name, &Part::name);
    for (const std::string_view field : Split(part.fields, ' ')) {
      if (part.section.empty()) {
        spec.Erase(field);
      } else if (spec[part.section].Exists()) {
        spec.Set(part.section, Json(spec[part.section]).Erase(field));
      }
    }
    // An empty one would still have the agent move the bytes.
    if (part.section == "transfer" && spec["transfer"].Members().empty()) spec.Erase("transfer");
  }
}

Result<> PlanFlags::ApplyContent(Json& spec) const {
  const std::string earlier = spec["version"].String();
  if (!version_.empty() && version_ != earlier && HasFixedDigest(spec) && !IsGiven(*line_, "digest"))
    return Invalid("its digest is that of {}: give --digest for {}, or --clear digest", earlier, version_);
  spec.SetIfAny("version", version_)
      .SetIfAny("images", WithoutDuplicates(images_))
      .SetIfAny("onDrift", on_drift_);
  pull_.ApplyTo(spec);
  if (auto applied = config_.ApplyTo(spec); !applied) return applied;
  return version_image_.ApplyTo(spec);
}

Result<Json> PlanFlags::Spec(JsonView before, const std::string& context_namespace) const {
  Json spec = before.Exists() ? Json(before) : Json::Object();
  for (const std::string& key : unset_keys_) {
    if (std::ranges::count(ConfigPartsOf(spec), key) == 0)
      fmt::print(stderr, "warning: --unset: the plan has no value for {}\n", Printable(key));
  }
  Remove(spec);
  if (const auto applied = ApplyContent(spec); !applied) return Forward(applied);
  work_.ApplyTo(spec, context_namespace);
  if (!spec["images"].Exists() && !spec["version"].Exists() && !api::HasConfigFields(spec))
    return Invalid("the plan would ask for nothing: give --version, --images or --set");
  if (const auto applied = pace_.ApplyTo(spec); !applied) return Forward(applied);
  if (const auto read = api::ReadPlanSpec(spec); !read) return Forward(read);
  return spec;
}

}  // namespace edgejobs::cli
