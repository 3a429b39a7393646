#pragma once

#include <string>
#include <vector>

#include "common/base/files.h"

namespace edgejobs {

// Like MakeFolder, but the new folders survive a power cut.
Result<> MakeLastingFolder(const std::string& path, mode_t mode);

// A rename that survives a power cut.
Result<> Move(const std::string& from, const std::string& to);

Result<> RemoveTree(const std::string& path);

// False only if `path` is not found. Any other failure to look is an error.
Result<bool> IsPresent(const std::string& path);

// Sorted. A folder that is not found is empty.
Result<std::vector<std::string>> NamesIn(const std::string& folder);

std::string BaseNameOf(const std::string& path);

}  // namespace edgejobs
