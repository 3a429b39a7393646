#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"

// Small helpers for the readers of a spec.
namespace edgejobs::api {

// A user's value in quotes, short enough for a reason.
std::string Quoted(std::string_view value);

// A list's items in order, trimmed, each once.
std::vector<std::string> WithoutRepeats(JsonView list);

}  // namespace edgejobs::api
