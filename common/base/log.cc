#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <mutex>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::log {
namespace {

struct LevelName {
  std::string_view name;
  spdlog::level::level_enum level;
};

// In the order of Level.
constexpr std::array<LevelName, 4> kLevels{{{"debug", spdlog::level::debug},
                                            {"info", spdlog::level::info},
                                            {"warning", spdlog::level::warn},
                                            {"error", spdlog::level::err}}};

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %-7l %v";
constexpr const char* kJsonPattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","msg":%v})";

const LevelName& NameOf(Level level) { return kLevels.at(static_cast<size_t>(level)); }

class RecentLines {
 public:
  void Limit(size_t bytes_max) {
    const std::lock_guard lock(mutex_);
    bytes_max_ = bytes_max;
  }

  void Add(Level level, std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (bytes_max_ == 0) return;
    lines_.push_back(fmt::format("{} {:7} {}", FormatTime(ReadClocks().wall), NameOf(level).name, text));
    for (bytes_ += lines_.back().size(); bytes_ > bytes_max_; lines_.pop_front())
      bytes_ -= lines_.front().size();
  }

  std::vector<std::string> All() const {
    const std::lock_guard lock(mutex_);
    return {lines_.begin(), lines_.end()};
  }

 private:
  mutable std::mutex mutex_;
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  size_t bytes_max_ = 0;
};

struct Log {
  Log() { logger.set_pattern(kTextPattern, spdlog::pattern_time_type::utc); }

  spdlog::logger logger{"edgejobs", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  bool json = false;
  RecentLines recent;
};

Log& TheLog() {
  // Never destroyed: a library's thread may still log while the program exits.
  static auto* const log = new Log;
  return *log;
}

}  // namespace

Result<> SetLevel(std::string_view name) {
  const std::string lower = ToLower(name);
  const auto* found = std::ranges::find(kLevels, lower == "warn" ? "warning" : lower, &LevelName::name);
  if (found == kLevels.end())
    return Invalid("unknown log level \"{}\": use debug, info, warning or error", name);
  TheLog().logger.set_level(found->level);
  return {};
}

Result<> SetFormat(std::string_view name) {
  const std::string lower = ToLower(name);
  if (lower != "text" && lower != "json") return Invalid("unknown log format \"{}\": use text or json", name);
  Log& log = TheLog();
  log.json = lower == "json";
  log.logger.set_pattern(log.json ? kJsonPattern : kTextPattern, spdlog::pattern_time_type::utc);
  return {};
}

void KeepRecent(size_t bytes_max) { TheLog().recent.Limit(bytes_max); }

std::vector<std::string> Recent() { return TheLog().recent.All(); }

bool Enabled(Level level) { return TheLog().logger.should_log(NameOf(level).level); }

void Write(Level level, std::string_view text) {
  if (!Enabled(level)) return;
  Log& log = TheLog();
  std::string line = Printable(text);
  log.recent.Add(level, line);
  if (log.json) line = Json(line).Dump();
  log.logger.log(NameOf(level).level, spdlog::string_view_t(line));
}

}  // namespace edgejobs::log
