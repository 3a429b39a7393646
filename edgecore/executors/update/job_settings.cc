#include "edgecore/executors/update/job_settings.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/flags/versioned_file.h"

namespace edgejobs::update {
namespace {

constexpr int64_t kJobSettingsVersion = 1;

// A missing file has none. Keys of a later release are kept, for when that one comes back.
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

}  // namespace

bool IsJobSetting(std::string_view key) { return std::ranges::count(kJobSettingKeys, key) > 0; }

std::string JobSettingsPath(const std::string& state_directory) { return state_directory + "/settings.yaml"; }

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

Result<std::optional<std::string>> EditedJobSettings(const std::string& path, const StringMap& fields) {
  const auto before = ReadJobSettings(path);
  if (!before) return Forward(before);
  StringMap after = *before;
  for (const auto& [key, value] : fields) {
    if (IsJobSetting(key)) after[key] = value;
  }
  std::erase_if(after, [](const auto& setting) { return setting.second.empty(); });
  if (after == *before) return std::optional<std::string>();
  return WriteVersioned("What jobs have set. These values win over those of the agent's config.",
                        kJobSettingsVersion, Json::Object({{"settings", after}}));
}

}  // namespace edgejobs::update
