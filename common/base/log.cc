#include "common/base/log.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <deque>
#include <mutex>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::log {
namespace {

// In the order of Level.
constexpr std::array<std::string_view, 4> kLevels{"debug", "info", "warning", "error"};

std::string_view NameOf(Level level) { return kLevels.at(static_cast<size_t>(level)); }

std::string WithMilliseconds(WallTime time) {
  std::string text = FormatTime(time);
  const Duration fraction = time - std::chrono::floor<std::chrono::seconds>(time);
  return text.insert(text.rfind('Z'), fmt::format(".{:03}", fraction.count()));
}

class RecentLines {
 public:
  void Limit(size_t bytes_max) {
    const std::lock_guard lock(mutex_);
    bytes_max_ = bytes_max;
  }

  void Add(Level level, std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (bytes_max_ == 0) return;
    lines_.push_back(fmt::format("{} {:7} {}", FormatTime(ReadClocks().wall), NameOf(level), text));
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
  std::atomic<Level> threshold = Level::kInfo;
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
  const auto* found = std::ranges::find(kLevels, lower == "warn" ? "warning" : lower);
  if (found == kLevels.end())
    return Invalid("unknown log level \"{}\": use debug, info, warning or error", name);
  TheLog().threshold = static_cast<Level>(found - kLevels.begin());
  return {};
}

Result<> SetFormat(std::string_view name) {
  const std::string lower = ToLower(name);
  if (lower != "text" && lower != "json") return Invalid("unknown log format \"{}\": use text or json", name);
  TheLog().json = lower == "json";
  return {};
}

void KeepRecent(size_t bytes_max) { TheLog().recent.Limit(bytes_max); }

std::vector<std::string> Recent() { return TheLog().recent.All(); }

bool Enabled(Level level) { return level >= TheLog().threshold; }

void Write(Level level, std::string_view text) {
  if (!Enabled(level)) return;
  Log& log = TheLog();
  const std::string message = Printable(text);
  log.recent.Add(level, message);
  const std::string time = WithMilliseconds(ReadClocks().wall);
  const std::string line = log.json ? fmt::format("{{\"time\":\"{}\",\"level\":\"{}\",\"msg\":{}}}\n", time,
                                                  NameOf(level), Json(message).Dump())
                                    : fmt::format("{} {:7} {}\n", time, NameOf(level), message);
  // One call holds the stream's lock for the whole line. Unlike fmt::print, it does not throw on a full disk.
  fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace edgejobs::log
