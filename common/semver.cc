#include "common/semver.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/characters.h"
#include "common/text.h"

namespace edgejobs {
namespace {

constexpr size_t kVersionBytesMax = 128;
constexpr std::string_view kVersionCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

// Numbers compare by value, however long they are, and come before words.
std::strong_ordering ComparePart(std::string_view left, std::string_view right) {
  if (IsDigits(left) != IsDigits(right)) return IsDigits(right) <=> IsDigits(left);
  if (!IsDigits(left)) return left <=> right;
  while (left.starts_with('0')) left.remove_prefix(1);
  while (right.starts_with('0')) right.remove_prefix(1);
  return left.size() != right.size() ? left.size() <=> right.size() : left <=> right;
}

std::strong_ordering CompareDotted(std::string_view left, std::string_view right) {
  const auto lefts = Split(left.substr(1), '.');
  const auto rights = Split(right.substr(1), '.');
  return std::lexicographical_compare_three_way(lefts.begin(), lefts.end(), rights.begin(), rights.end(),
                                                ComparePart);
}

}  // namespace

bool IsVersion(std::string_view text) {
  if (!text.starts_with('v') || text.size() > kVersionBytesMax) return false;
  if (text.find_first_not_of(kVersionCharacters) != std::string_view::npos) return false;
  const auto numbers = Split(ReleaseOf(text).substr(1), '.');
  return numbers.size() == 3 && std::ranges::all_of(numbers, IsDigits) &&
         std::ranges::none_of(Split(text, '-'), &std::string_view::empty);
}

std::optional<std::string> FindVersion(std::string_view output) {
  while (!output.empty()) {
    const std::string_view word = output.substr(0, output.find_first_not_of(kVersionCharacters));
    const std::string version = fmt::format("{}{}", word.starts_with('v') ? "" : "v", word);
    if (IsVersion(version)) return version;
    output.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return std::nullopt;
}

std::strong_ordering CompareVersions(std::string_view left, std::string_view right) {
  if (const auto order = CompareDotted(ReleaseOf(left), ReleaseOf(right)); std::is_neq(order)) return order;
  left.remove_prefix(ReleaseOf(left).size());
  right.remove_prefix(ReleaseOf(right).size());
  if (left.empty() || right.empty()) return left.empty() <=> right.empty();
  return CompareDotted(left, right);
}

}  // namespace edgejobs
