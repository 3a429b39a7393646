#include "edgecore/executors/update/edited_config.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "edgecore/config_edit/apply_updates.h"
#include "edgecore/executors/update/job_settings.h"
#include "edgecore/targets/kubeedge.h"

namespace edgejobs::update {
namespace {

// Any other key is refused, so a setting that is added later is safe until it is listed here.
std::vector<std::string> EditableOwnKeys(const targets::Target& self) {
  std::vector<std::string> keys{"broker",   "cpuThreshold", "diskThreshold", "keepAlive",
                                "logLevel", "memThreshold", "parallelPulls", "presenceInterval"};
  if (self.broker_locked) std::erase(keys, "broker");
  return keys;
}

Result<std::string> ProtectedPartOf(const targets::Target& self, std::string_view yaml) {
  const auto config = ParseYaml(yaml);
  if (!config) return Forward(config);
  Json rest = config->View().IsObject() ? *config : Json::Object();
  for (const std::string& key : EditableOwnKeys(self)) rest.Erase(key);
  return rest.Dump();
}

Result<> CheckOwnKeys(const targets::Target& self, const StringMap& fields) {
  const auto keys = config_edit::TopLevelKeys(fields);
  if (!keys) return Forward(keys);
  std::vector<std::string> editable = EditableOwnKeys(self);
  for (const std::string& key : *keys) {
    if (std::ranges::find(editable, key) != editable.end()) continue;
    if (key == "broker") {
      return Invalid(
          "a job cannot set \"broker\" on this node, since any host could then get its password; that needs "
          "a join file with TLS addresses and a CA");
    }
    editable.insert(editable.end(), kJobSettingKeys.begin(), kJobSettingKeys.end());
    return Invalid("a job cannot set \"{}\" in the agent's own config; it can set {}", key,
                   Join(editable, ", "));
  }
  return {};
}

Result<std::string> Edit(const targets::Target& target, std::string_view text, const StringMap& fields) {
  // The agent reads its own config as YAML, whatever its name.
  const auto format =
      config_edit::FormatOf(target.IsSelf() ? "yaml" : target.config_format, target.config, text);
  if (!format) return Forward(format);
  return config_edit::ApplyUpdates(text, fields, *format);
}

}  // namespace

Result<std::optional<std::string>> EditedConfig(const targets::Target& target, StringMap fields) {
  if (target.config.empty()) {
    return Invalid("target {} has no config file{}", target.name,
                   target.IsSelf() ? "; start the agent with --config" : "");
  }
  if (target.IsSelf()) {
    std::erase_if(fields, [](const auto& field) { return IsJobSetting(field.first); });
    if (auto allowed = CheckOwnKeys(target, fields); !allowed) return Forward(allowed);
  }
  if (target.IsKubeEdge()) {
    if (auto known = targets::CheckEdgeCoreKeys(targets::EdgeCoreVersion(target).value_or(""), fields);
        !known) {
      return Forward(known);
    }
  }
  const auto before = ReadFile(target.config);
  if (!before) return Forward(before);
  auto after = Edit(target, *before, fields);
  if (!after) return after.error().In(target.config);
  if (*after == *before) return std::optional<std::string>();
  if (target.IsSelf()) {
    // An alias could carry an editable key's value to any other.
    const auto kept = ProtectedPartOf(target, *after);
    if (!kept || *kept != ProtectedPartOf(target, *before).value_or("")) {
      return Invalid("the change would reach a key of the agent's own config that a job cannot set");
    }
  }
  return std::optional(*std::move(after));
}

Result<> CheckValues(const targets::Target& target, const StringMap& fields) {
  const auto text = ReadFile(target.config);
  if (!text) return Forward(text);
  StringMap lasting = fields;
  if (target.IsKubeEdge()) lasting.erase(std::string(targets::kEdgeCoreTokenKey));
  const auto edited = Edit(target, *text, lasting);
  if (!edited) return edited.error().In(target.config);
  if (*edited == *text) return {};
  return Invalid("{} no longer has the job's values: the service rewrote it when it started", target.config);
}

}  // namespace edgejobs::update
