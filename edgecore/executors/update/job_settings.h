#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/flags/settings.h"

// The agent's settings that a job may set and that are newer than release 0.1.0. That agent refuses a config
// with a key that it does not know, so they are kept in a file of their own, and a rollback still starts.
namespace edgejobs::update {

inline constexpr auto kJobSettingKeys = std::to_array<std::string_view>({"minFreeDiskPercent"});

bool IsJobSetting(std::string_view key);
std::string JobSettingsPath(const std::string& state_folder);

// A missing file has none. Keys of a later release are kept, for when that one comes back.
Result<StringMap> ReadJobSettings(const std::string& path);
std::string FormatJobSettings(const StringMap& values);

// Puts the file's values in place of the config's. A flag among `arguments` still wins.
Result<> ApplyJobSettings(const std::string& path, const std::vector<std::string>& arguments,
                          Settings& settings);

}  // namespace edgejobs::update
