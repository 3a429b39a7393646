#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"

namespace edgejobs {

// What a person's editor saved, as UTF-8 with LF line ends and no byte order mark. Takes any line ends,
// and UTF-16 if it has a byte order mark. Refuses a zero byte, and passes all other bytes on unchecked.
Result<std::string> DecodeSavedText(std::string_view bytes);

// The same for a small file. Errors name the path.
Result<std::string> ReadSavedText(const std::string& path);

}  // namespace edgejobs
