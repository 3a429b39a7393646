#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/log_line.h"
#include "common/base/result.h"

// One line per event on standard error. Safe from any thread. Control characters are replaced, so that
// text from outside cannot forge a line.
namespace edgejobs::log {

// Takes "debug", "info", "warning" or "error".
Result<> SetLevel(std::string_view name);
// Takes "text" or "json". Call it before any other thread logs.
Result<> SetFormat(std::string_view name);

// From now on, the newest lines also stay in memory, as many as fit. Recent gives them, oldest first.
void KeepRecent(size_t bytes_max);
std::vector<std::string> Recent();

bool Enabled(Level level);
void Write(Level level, std::string_view text);

template <typename... Args>
void Debug(fmt::format_string<Args...> format, Args&&... args) {
  if (Enabled(Level::kDebug)) Write(Level::kDebug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Warning(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Error(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kError, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace edgejobs::log
