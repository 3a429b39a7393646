#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "common/base/time.h"

namespace edgejobs::core {

// At most one instant for each key, earliest first.
template <typename Key>
class Schedule {
 public:
  void Set(const Key& key, Instant at) {
    Clear(key);
    by_key_.emplace(key, at);
    by_time_.emplace(at, key);
  }

  void Clear(const Key& key) {
    if (const auto entry = by_key_.extract(key)) by_time_.erase({entry.mapped(), key});
  }

  bool Has(const Key& key) const { return by_key_.contains(key); }
  Instant Of(const Key& key) const { return Has(key) ? by_key_.at(key) : kNever; }

  Instant Earliest() const { return by_time_.empty() ? kNever : by_time_.begin()->first; }

  // Removes and returns a key whose instant is not after `now`.
  std::optional<Key> TakeDue(Instant now) {
    if (Earliest() > now) return std::nullopt;
    Key key = by_time_.begin()->second;
    Clear(key);
    return key;
  }

 private:
  std::map<Key, Instant> by_key_;
  std::set<std::pair<Instant, Key>> by_time_;
};

}  // namespace edgejobs::core
