#include "common/protocol/versions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/text.h"

namespace edgejobs {
namespace {

constexpr size_t kVersionBytesMax = 128;
constexpr size_t kVersionNumbersMax = 4;
constexpr std::string_view kVersionLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-+";
constexpr std::string_view kSuffixMarks = "-_+";
constexpr auto kPreReleaseWords = std::to_array<std::string_view>(
    {"a", "alpha", "b", "beta", "canary", "dev", "m", "nightly", "pre", "preview", "rc", "snapshot", "test"});

// Numbers without leading zeros, and words.
using VersionTokens = std::vector<std::string>;

struct VersionParts {
  VersionTokens numbers;
  VersionTokens pre_release;
  VersionTokens build;
};

// "rc.10" and "rc10" both give "rc", "10".
VersionTokens TokensOf(std::string_view text) {
  VersionTokens tokens;
  bool continues = false;
  for (const char letter : text) {
    const std::string_view one(&letter, 1);
    const bool counts = IsAlphanumericOr("", one);
    if (counts && (!continues || IsDigits(one) != IsDigits(tokens.back()))) tokens.emplace_back();
    if (counts && tokens.back() == "0") tokens.back().clear();
    if (counts) tokens.back() += letter;
    continues = counts;
  }
  return tokens;
}

std::string_view NumbersOf(std::string_view version) {
  version.remove_prefix(version.starts_with('v') ? 1 : 0);
  return version.substr(0, version.find_first_of(kSuffixMarks));
}

VersionParts PartsOf(std::string_view version) {
  VersionParts parts{.numbers = TokensOf(NumbersOf(version))};
  parts.numbers.resize(kVersionNumbersMax, "0");
  const size_t mark = version.find_first_of(kSuffixMarks);
  if (mark == std::string_view::npos) return parts;
  parts.build = TokensOf(version.substr(mark));
  if (version[mark] == '+' || parts.build.empty() ||
      std::ranges::count(kPreReleaseWords, ToLower(parts.build.front())) == 0) {
    return parts;
  }
  // A pre-release is its word and the numbers after that. One letter needs a number, or a commit could pass.
  const auto end = std::find_if_not(parts.build.begin() + 1, parts.build.end(), IsDigits);
  const bool is_letter = parts.build.front().size() == 1;
  if (is_letter && (parts.build.size() != 2 || end != parts.build.end())) return parts;
  parts.pre_release.assign(parts.build.begin(), end);
  parts.build.erase(parts.build.begin(), end);
  return parts;
}

// Numbers compare by value, however long they are, and come before words.
std::strong_ordering CompareToken(const std::string& left, const std::string& right) {
  if (IsDigits(left) != IsDigits(right)) return IsDigits(right) <=> IsDigits(left);
  return IsDigits(left) && left.size() != right.size() ? left.size() <=> right.size() : left <=> right;
}

std::strong_ordering CompareTokens(const VersionTokens& left, const VersionTokens& right) {
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                CompareToken);
}

bool AreSameButForNumbers(const VersionTokens& left, const VersionTokens& right) {
  return std::ranges::equal(left, right, [](const std::string& a, const std::string& b) {
    return a == b || (IsDigits(a) && IsDigits(b));
  });
}

VersionTokens SuffixOf(const VersionParts& parts) {
  VersionTokens suffix = parts.pre_release;
  suffix.insert(suffix.end(), parts.build.begin(), parts.build.end());
  return suffix;
}

// Zero if it is no version. It may have a "+".
size_t CountNumbers(std::string_view text) {
  if (text.size() > kVersionBytesMax || text.find_first_not_of(kVersionLetters) != std::string_view::npos ||
      std::ranges::any_of(Split(text, '-'), &std::string_view::empty)) {
    return 0;
  }
  const auto numbers = Split(NumbersOf(text), '.');
  const bool fits = numbers.size() >= 2 && numbers.size() <= kVersionNumbersMax;
  return fits && std::ranges::all_of(numbers, IsDigits) ? numbers.size() : 0;
}

}  // namespace

bool IsVersion(std::string_view text) {
  return CountNumbers(text) > 0 && text.find('+') == std::string_view::npos;
}

std::optional<std::string> FindVersion(std::string_view output) {
  std::optional<std::string> first;
  while (!output.empty()) {
    const std::string_view word = output.substr(0, output.find_first_not_of(kVersionLetters));
    const std::string_view bare = word.substr(0, word.find_last_not_of(".+") + 1);
    const std::string version = fmt::format("{}{}", bare.starts_with('v') ? "" : "v", bare);
    const size_t count = CountNumbers(version);
    if (count == 3) return version;
    if (count > 0 && !first) first = version;
    output.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return first;
}

std::weak_ordering CompareVersions(std::string_view left, std::string_view right) {
  const VersionParts a = PartsOf(left);
  const VersionParts b = PartsOf(right);
  if (const auto order = CompareTokens(a.numbers, b.numbers); std::is_neq(order)) return order;
  if (a.pre_release.empty() != b.pre_release.empty()) return a.pre_release.empty() <=> b.pre_release.empty();
  if (const auto order = CompareTokens(a.pre_release, b.pre_release); std::is_neq(order)) return order;
  if (!AreSameButForNumbers(a.build, b.build)) return std::weak_ordering::equivalent;
  return CompareTokens(a.build, b.build);
}

bool IsSameVersion(std::string_view left, std::string_view right) {
  const VersionParts a = PartsOf(left);
  const VersionParts b = PartsOf(right);
  return a.numbers == b.numbers && SuffixOf(a) == SuffixOf(b);
}

bool FitsTag(std::string_view version, std::string_view tag) {
  const VersionParts a = PartsOf(version);
  const VersionParts b = PartsOf(tag);
  const VersionTokens printed = SuffixOf(a);
  const VersionTokens tagged = SuffixOf(b);
  return a.numbers == b.numbers && (printed == tagged || !AreSameButForNumbers(printed, tagged));
}

}  // namespace edgejobs
