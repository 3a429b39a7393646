#include "edgecore/config_edit/number.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace edgejobs::config_edit {
namespace {

constexpr size_t kExponentDigitsMax = 4;

// Removes a sign, and gives whether it was a minus.
bool TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

}  // namespace

std::optional<Number> Number::Parse(std::string_view text) {
  Number number;
  number.negative_ = TakeSign(text);
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    std::string_view exponent = text.substr(mark + 1);
    const bool negative = TakeSign(exponent);
    if (!IsDigits(exponent) || exponent.size() > kExponentDigitsMax) return std::nullopt;
    number.exponent_ = fmt::format("{}{}", negative ? '-' : '+', exponent);
    text = text.substr(0, mark);
  }
  const auto parts = Split(text, '.');
  if (parts.size() > 2 || !IsDigits(parts.back())) return std::nullopt;
  number.whole_ = parts.front().empty() ? "0" : parts.front();
  if (parts.size() == 2) number.fraction_ = parts.back();
  if (!IsDigits(number.whole_) || (number.whole_.starts_with('0') && number.whole_ != "0"))
    return std::nullopt;
  return number;
}

std::string Number::ToText(bool as_float) const {
  std::string text = (negative_ ? "-" : "") + whole_;
  if (as_float || !IsWrittenWhole()) text += "." + (fraction_.empty() ? "0" : fraction_);
  return exponent_.empty() ? text : text + "e" + exponent_;
}

std::string Number::Canonical() const {
  const std::string digits = whole_ + fraction_;
  const size_t first = digits.find_first_not_of('0');
  if (first == std::string::npos) return "0";
  std::string_view exponent = exponent_;
  const int64_t sign = TakeSign(exponent) ? -1 : 1;
  const int64_t point =
      std::ssize(whole_) - static_cast<int64_t>(first) + sign * ParseInteger(exponent).value_or(0);
  return fmt::format("{}.{}e{}", negative_ ? "-" : "",
                     digits.substr(first, digits.find_last_not_of('0') + 1 - first), point);
}

}  // namespace edgejobs::config_edit
