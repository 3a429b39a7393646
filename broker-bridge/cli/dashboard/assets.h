#pragma once

#include <string_view>

namespace edgejobs::cli::dashboard {

// A file that the build has put into the program, by its name without a directory. Empty if there is none.
std::string_view FindAsset(std::string_view name);

}  // namespace edgejobs::cli::dashboard
