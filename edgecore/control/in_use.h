#pragma once

#include <string>

#include "common/base/files.h"

// How a command tells that an agent runs, even one whose socket is missing or that has another state folder.
// Asking takes no lock, so it cannot keep an agent from starting.
namespace edgejobs::control {

// The file or folder is in use for as long as the descriptor lives. Does nothing where locks are not offered.
[[nodiscard]] Descriptor MarkInUse(const std::string& path);

bool IsInUse(const std::string& path);

}  // namespace edgejobs::control
