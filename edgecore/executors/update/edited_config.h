#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/flags/command_line.h"
#include "edgecore/targets/target.h"

// The new texts that a config change gives to a target's config, and to the agent's job settings.
namespace edgejobs::update {

// Job settings are those that a job may set and that are newer than release 0.1.0. That agent refuses a
// config with a key that it does not know, so they are kept in a file of their own, and a rollback still
// starts.
inline constexpr auto kJobSettingKeys = std::to_array<std::string_view>({"minFreeDiskPercent"});

bool IsJobSetting(std::string_view key);
std::string JobSettingsPath(const std::string& state_directory);

// A missing file has none. Keys of a later release are kept, for when that one comes back.
Result<StringMap> ReadJobSettings(const std::string& path);
std::string FormatJobSettings(const StringMap& values);

// Puts the file's values in place of the config's. A flag among `arguments` still wins.
Result<> ApplyJobSettings(const std::string& path, const std::vector<std::string>& arguments,
                          CommandLine& line);

// The text of the target's config with the fields set, or nothing if that changes no value. For `self`, it
// leaves out the job settings and refuses any key that a job may not set, and for `kubeedge` any that
// EdgeCore does not know.
Result<std::optional<std::string>> EditedConfig(const targets::Target& target, StringMap fields);

// The same for the agent's own file of job settings, at `path`. An empty value removes a setting.
Result<std::optional<std::string>> EditedJobSettings(const std::string& path, const StringMap& fields);

// Whether the config still has the values, now that its service has started with it.
Result<> CheckValues(const targets::Target& target, const StringMap& fields);

}  // namespace edgejobs::update
