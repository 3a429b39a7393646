#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"

// How two specs differ.
namespace edgejobs::cli {

// What tells a job's `existing` spec from the `wanted` one, a phrase for each field, apart from the fields
// that steer a job. No phrase quotes a config value or a token.
std::vector<std::string> JobSpecDifferences(JsonView existing, JsonView wanted);

}  // namespace edgejobs::cli
