#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"

namespace edgejobs::registry {

// The parameters of the Bearer challenge among these WWW-Authenticate values, by their lower-case names.
std::optional<StringMap> FindBearerChallenge(const std::vector<std::string>& headers);

}  // namespace edgejobs::registry
