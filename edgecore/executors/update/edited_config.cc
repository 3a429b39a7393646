#include "edgecore/executors/update/edited_config.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/flags/versioned_file.h"
#include "edgecore/config_edit/apply_updates.h"
#include "edgecore/targets/kubeedge.h"

namespace edgejobs::update {
namespace {

constexpr int64_t kJobSettingsVersion = 1;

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

bool IsJobSetting(std::string_view key) { return std::ranges::count(kJobSettingKeys, key) > 0; }

std::string JobSettingsPath(const std::string& state_directory) { return state_directory + "/settings.yaml"; }

Result<StringMap> ReadJobSettings(const std::string& path) {
  StringMap values;
  const auto bytes = ReadFile(path);
  if (!bytes) return IsNotFound(bytes) ? Result<StringMap>(values) : Forward(bytes);
  Settings file;
  file.Section("settings", [&](const YamlNode& map) -> Result<> {
    if (map.type != YamlNode::Type::kMap) return Invalid("line {}: settings must be a map", map.line);
    for (const YamlNode& member : map.children) values[member.key] = member.text;
    return {};
  });
  if (auto read = ReadVersioned(*bytes, kJobSettingsVersion, file); !read) return read.error().In(path);
  return values;
}

std::string FormatJobSettings(const StringMap& values) {
  return WriteVersioned("What jobs have set. These values win over those of the agent's config.",
                        kJobSettingsVersion, Json::Object({{"settings", values}}));
}

Result<> ApplyJobSettings(const std::string& path, const std::vector<std::string>& arguments,
                          CommandLine& line) {
  const auto values = ReadJobSettings(path);
  if (!values) return Forward(values);
  for (Setting& setting : line.All()) {
    const auto value = values->find(setting.key);
    if (value == values->end() || !IsJobSetting(setting.key)) continue;
    if (line.FindLast("--" + setting.name, arguments)) continue;
    if (auto assigned = setting.Assign({value->second}); !assigned) return assigned.error().In(setting.key);
  }
  return {};
}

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

Result<std::optional<std::string>> EditedJobSettings(const std::string& path, const StringMap& fields) {
  const auto before = ReadJobSettings(path);
  if (!before) return Forward(before);
  StringMap after = *before;
  for (const auto& [key, value] : fields) {
    if (IsJobSetting(key)) after[key] = value;
  }
  std::erase_if(after, [](const auto& setting) { return setting.second.empty(); });
  return after == *before ? std::nullopt : std::optional(FormatJobSettings(after));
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
