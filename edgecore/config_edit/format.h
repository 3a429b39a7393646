#pragma once

#include <string_view>

#include "common/base/result.h"

namespace edgejobs::config_edit {

enum class Format { kYaml, kJson };

// How to edit the file at `path`, which holds `text`. `declared` is "yaml", "json" or empty. Without it the
// name's ending decides, or else the text. It refuses a file that could be in any other format, since much of
// that would pass for YAML and be damaged.
Result<Format> FormatOf(std::string_view declared, std::string_view path, std::string_view text);

}  // namespace edgejobs::config_edit
