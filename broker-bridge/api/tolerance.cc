#include "broker-bridge/api/tolerance.h"

#include "common/base/text.h"

namespace edgejobs::api {
namespace {

constexpr size_t kDecimalsMax = 12;
constexpr size_t kShownBytesMax = 40;

}  // namespace

Result<Tolerance> Tolerance::Parse(std::string_view text) {
  const std::string shown = Shorten(text, kShownBytesMax);
  std::string_view number = Trim(text);
  const bool percent = number.ends_with('%');
  if (percent) number = Trim(number.substr(0, number.size() - 1));
  if (number.find(',') != std::string_view::npos) {
    return Invalid(R"("{}" has a comma: write decimals with a point, as in "0.1")", shown);
  }

  const size_t point = number.find('.');
  const std::string_view decimals = point == std::string_view::npos ? "" : number.substr(point + 1);
  const std::string digits = std::string(number.substr(0, point)).append(decimals);
  if (!IsDigits(digits)) {
    return Invalid(R"("{}" is not a share from 0 to 1, such as "0.1" or "10%")", shown);
  }
  if (decimals.size() > kDecimalsMax)
    return Invalid(R"("{}" has more than {} decimals)", shown, kDecimalsMax);

  Tolerance tolerance;
  tolerance.units_ = ParseInteger(digits).value_or(INT64_MAX);
  tolerance.units_in_one_ = percent ? 100 : 1;
  for (size_t i = 0; i < decimals.size(); ++i) tolerance.units_in_one_ *= 10;
  if (tolerance.units_ > tolerance.units_in_one_) {
    return Invalid(R"("{}" is more than all nodes: give a share from 0 to 1, such as "0.1" or "10%")", shown);
  }
  for (; tolerance.units_in_one_ < 100; tolerance.units_in_one_ *= 10) tolerance.units_ *= 10;
  return tolerance;
}

bool Tolerance::ExceededBy(size_t failed, size_t total) const {
  if (failed == 0) return false;
  if (units_ == 0) return true;
  return (2 * failed * units_in_one_ + total) / (2 * total) > units_;
}

std::string Tolerance::ToString() const {
  const std::string decimals = std::to_string(units_in_one_ + units_ % units_in_one_).substr(1);
  const std::string text = fmt::format("{}.{}", units_ / units_in_one_, decimals);
  const size_t last = text.find_last_not_of('0');
  return text.substr(0, text[last] == '.' ? last : last + 1);
}

}  // namespace edgejobs::api
