#pragma once

#include <string_view>

namespace edgejobs {

// The release that this program was built from, such as "v0.1.0".
std::string_view Version();

}  // namespace edgejobs
