#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/base/result.h"
#include "common/flags/settings.h"

// The YAML files that our programs write for each other. Each starts with `version`.
namespace edgejobs {

// A comment that says what the file is, the version, and then the members of `fields`.
std::string WriteVersioned(std::string_view comment, int64_t version, JsonView fields);

// Checks the version before anything else, then reads `fields`, all of whose required ones must be there.
Result<> ReadVersioned(std::string_view bytes, int64_t version, Settings& fields);

}  // namespace edgejobs
