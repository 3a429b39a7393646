#pragma once

#include <memory>
#include <utility>

namespace edgejobs {

// An optional value that never changes, so that its copies share their memory. It compares by value.
template <typename Value>
class Shared {
 public:
  Shared() = default;
  Shared(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}

  explicit operator bool() const { return value_ != nullptr; }
  const Value* Get() const { return value_.get(); }
  const Value* operator->() const { return Get(); }
  const Value& operator*() const { return *value_; }
  bool IsLastCopy() const { return value_.use_count() == 1; }

  bool operator==(const Shared& other) const {
    return value_ == other.value_ || (value_ && other.value_ && *value_ == *other.value_);
  }

 private:
  std::shared_ptr<const Value> value_;
};

}  // namespace edgejobs
