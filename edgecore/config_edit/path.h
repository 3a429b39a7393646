#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/result.h"

namespace edgejobs::config_edit {

inline constexpr size_t kPathBytesMax = 512;
inline constexpr size_t kPathStepsMax = 32;

// A map's key or a list's index.
using Step = std::variant<std::string, size_t>;
// Starts with a key.
using Path = std::vector<Step>;

// Reads `modules.edgeHub.servers[0]`. A backslash makes the next character part of the name.
Result<Path> ParsePath(std::string_view text);

}  // namespace edgejobs::config_edit
