#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace edgejobs::config_edit {

// A decimal number such as -0.50 or 1e3, held exactly. One with a leading zero, such as 010, is not one.
class Number {
 public:
  static std::optional<Number> Parse(std::string_view text);

  bool IsWrittenWhole() const { return fraction_.empty() && exponent_.empty(); }
  // So that JSON and YAML 1.1 and 1.2 all read it as a number, and with `as_float` as a fraction.
  std::string ToText(bool as_float) const;

  // By value.
  bool operator==(const Number& other) const { return Canonical() == other.Canonical(); }

 private:
  std::string Canonical() const;

  bool negative_ = false;
  std::string whole_;
  std::string fraction_;
  std::string exponent_;  // With its sign.
};

}  // namespace edgejobs::config_edit
