#pragma once

#include <string>

namespace edgejobs::log {

enum class Level { kDebug, kInfo, kWarning, kError };

// What a pure core asks its host to log.
struct Line {
  Level level = Level::kInfo;
  std::string text;
};

}  // namespace edgejobs::log
