#pragma once

#include <optional>
#include <string>

#include "common/base/json.h"
#include "edgecore/targets/target.h"

// The new text that a config change gives to a target's config.
namespace edgejobs::update {

// The text of the target's config with the fields set, or nothing if that changes no value. For `self`, it
// leaves out the job settings and refuses any key that a job may not set, and for `kubeedge` any that
// EdgeCore does not know.
Result<std::optional<std::string>> EditedConfig(const targets::Target& target, StringMap fields);

// Whether the config still has the values, now that its service has started with it.
Result<> CheckValues(const targets::Target& target, const StringMap& fields);

}  // namespace edgejobs::update
