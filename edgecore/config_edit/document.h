#pragma once

#include <string_view>

#include "common/base/result.h"
#include "edgecore/config_edit/value.h"

namespace edgejobs::config_edit {

// The one document in `text`, which is UTF-8 without a byte order mark. Aliases stay unexpanded. Text without
// a document is an empty null.
Result<Value> ParseDocument(std::string_view text);

}  // namespace edgejobs::config_edit
