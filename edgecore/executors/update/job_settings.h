#pragma once

#include <array>

#include "common/base/json.h"
#include "common/flags/command_line.h"

namespace edgejobs::update {

// Job settings are those that a job may set and that are newer than 0.1.0. That agent refuses a config with
// a key that it does not know, so they are kept in a file of their own, and a rollback still starts.
inline constexpr auto kJobSettingKeys =
    std::to_array<std::string_view>({"bandwidthLimit", "inventoryInterval", "minFreeDiskPercent", "share"});

bool IsJobSetting(std::string_view key);
std::string JobSettingsPath(const std::string& state_directory);

// Puts the file's values in place of the config's. A flag among `arguments` still wins.
Result<> ApplyJobSettings(const std::string& path, const std::vector<std::string>& arguments,
                          CommandLine& line);

// The file's text with `fields` set, or nothing if that changes no value. An empty value removes one.
Result<std::optional<std::string>> EditedJobSettings(const std::string& path, const StringMap& fields);

}  // namespace edgejobs::update
