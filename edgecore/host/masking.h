#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace edgejobs::edgecore {

inline constexpr std::string_view kMask = "***";

// `text` with kMask in place of each of `secrets`. An empty one is no secret.
std::string Mask(std::string text, std::vector<std::string> secrets);

}  // namespace edgejobs::edgecore
