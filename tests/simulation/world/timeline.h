#pragma once

#include <functional>
#include <initializer_list>
#include <map>

#include "common/base/random.h"
#include "tests/simulation/simulation.h"

namespace edgejobs::simulation {

// The seed's only source of chance. C++ leaves the order of arguments open, so no call rolls twice in them.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(Random(seed).Next()) {}

  size_t Below(size_t bound) { return random_.Below(bound); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  Duration Between(Duration least, Duration most) {
    return least + Duration(Below((most - least).count() + 1));
  }

  template <typename Value>
  Value OneOf(std::initializer_list<Value> values) {
    return values.begin()[Below(values.size())];
  }
  // `items` must not be empty.
  template <typename Items>
  auto& Among(Items& items) {
    return *std::next(items.begin(), static_cast<ptrdiff_t>(Below(items.size())));
  }

 private:
  Random random_;
};

// True time, what is due to happen, and the record of what did. Time leaps from one event to the next.
class Timeline {
 public:
  using Event = std::function<void()>;

  explicit Timeline(bool tracing) : tracing_(tracing) {}

  Instant Time() const { return time_; }
  // Events of one instant keep their order.
  void At(Instant time, Event event) { events_.emplace(std::max(time, time_), std::move(event)); }
  void After(Duration delay, Event event) { At(time_ + delay, std::move(event)); }
  // Stops early at a violation.
  void RunFor(Duration duration);

  template <typename... Args>
  void Note(std::string_view who, fmt::format_string<Args...> format, Args&&... args) {
    if (tracing_) AddLine(who, fmt::format(format, std::forward<Args>(args)...));
  }
  bool IsTracing() const { return tracing_; }
  void Tally(std::string_view what);

  template <typename... Args>
  void Require(bool holds, Rule rule, fmt::format_string<Args...> format, Args&&... args) {
    if (!holds) Violate({rule, fmt::format(format, std::forward<Args>(args)...)});
  }
  bool IsViolated() const { return report_.violation.has_value(); }

  Report TakeReport() { return std::move(report_); }

 private:
  void AddLine(std::string_view who, std::string_view text);
  void Violate(Violation violation);

  bool tracing_;
  Instant time_;
  std::multimap<Instant, Event> events_;
  int64_t events_run_ = 0;
  Report report_;
};

}  // namespace edgejobs::simulation
