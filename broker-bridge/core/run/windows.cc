#include "broker-bridge/core/run/windows.h"

#include <algorithm>

namespace edgejobs::core {

uint64_t Windows::Refresh() {
  const WallTime now = run_.context.now.wall;
  for (auto& [name, zone] : zones_) {
    const bool open = zone.window.IsOpen(now);
    if (open != zone.open || now >= zone.change) zone.change = zone.window.NextChange(now);
    if (open != std::exchange(zone.open, open)) ++changes_;
  }
  return changes_;
}

const Windows::Zone& Windows::ZoneOf(const std::string& name, const api::UtcOffset& utc_offset) const {
  if (const auto known = zones_.find(name); known != zones_.end()) return known->second;
  const api::Window window = window_->In(utc_offset);
  const WallTime now = run_.context.now.wall;
  return zones_[name] = {window, window.IsOpen(now), window.NextChange(now)};
}

std::optional<bool> Windows::IsOpenFor(const std::string& node) const {
  if (!window_) return true;
  if (!window_->FollowsNodes()) return ZoneOf("", window_->utc_offset).open;
  const EdgeNode* enrolled = run_.nodes.cache.Find(node);
  if (enrolled == nullptr || !enrolled->HasTimeZone()) return std::nullopt;
  return ZoneOf(enrolled->time_zone->name, enrolled->time_zone->utc_offset).open;
}

std::optional<WallTime> Windows::NextOpening() const {
  std::optional<WallTime> next;
  for (const auto& [name, zone] : zones_) {
    if (!zone.open) next = std::min(next.value_or(zone.change), zone.change);
  }
  return next;
}

Instant Windows::NextWake() const {
  Instant wake = kNever;
  for (const auto& [name, zone] : zones_) wake = std::min(wake, run_.context.WakeFor(zone.change));
  return wake;
}

}  // namespace edgejobs::core
