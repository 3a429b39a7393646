#include "edgecore/executors/update/job_settings.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/flags/versioned_file.h"

namespace edgejobs::update {
namespace {

constexpr int64_t kJobSettingsVersion = 1;

}  // namespace

bool IsJobSetting(std::string_view key) { return std::ranges::count(kJobSettingKeys, key) > 0; }

std::string JobSettingsPath(const std::string& state_folder) { return state_folder + "/settings.yaml"; }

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
                          Settings& settings) {
  const auto values = ReadJobSettings(path);
  if (!values) return Forward(values);
  for (Setting& setting : settings.All()) {
    const auto value = values->find(setting.key);
    if (value == values->end() || !IsJobSetting(setting.key)) continue;
    const auto is_flag = [&](std::string_view word) {
      return Split(word, '=').front() == "--" + setting.name;
    };
    if (std::ranges::any_of(arguments, is_flag)) continue;
    if (auto assigned = setting.Assign({value->second}); !assigned) return assigned.error().In(setting.key);
  }
  return {};
}

}  // namespace edgejobs::update
