#include "edgecore/config_edit/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "common/base/text.h"

namespace edgejobs::config_edit {
namespace {

using Type = Value::Type;

constexpr std::string_view kDigits = "0123456789";

constexpr size_t kExponentDigitsMax = 4;

// Removes a sign, and gives whether it was a minus.
bool TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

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

bool HoldsOnly(std::string_view text, std::string_view allowed) {
  return text.find_first_not_of(allowed) == std::string_view::npos;
}

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string_view WithoutSign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

std::optional<int64_t> ReadInteger(std::string_view text) {
  const std::string_view digits = WithoutSign(text);
  if (!HoldsOnly(digits, kDigits) || (digits.starts_with('0') && text != "0")) return std::nullopt;
  return ParseInteger(text.starts_with('+') ? digits : text);
}

// Whether some YAML reader takes the unquoted text for a truth value, a number, a date or a special key.
bool MayBeTyped(std::string_view text) {
  constexpr std::array<std::string_view, 14> kWords = {"",    "~",  "null", "true", "false", "y",  "n",
                                                       "yes", "no", "on",   "off",  "=",     "<<", ".nan"};
  const std::string lower = ToLower(text);
  if (std::find(kWords.begin(), kWords.end(), lower) != kWords.end()) return true;
  const std::string_view number = WithoutSign(lower);
  if (number == ".inf") return true;
  if (number.empty() || !HoldsOnly(number.substr(0, 1), "0123456789._")) return false;
  if (number.starts_with("0x") || number.starts_with("0o") || number.starts_with("0b")) return true;
  if (number.size() > 4 && HoldsOnly(number.substr(0, 4), kDigits) && number[4] == '-') {
    return HoldsOnly(number, "0123456789-+:.tz \t");
  }
  return HoldsOnly(number, "0123456789._:e+-") && std::count(number.begin(), number.end(), '.') <= 1;
}

Value ReadJobScalar(std::string_view text) {
  const std::string lower = ToLower(text);
  if (lower == "null") return {Type::kNull, lower};
  if (lower == "true" || lower == "false") return {Type::kBool, lower};
  if (const auto integer = ReadInteger(text)) return {Type::kNumber, std::to_string(*integer)};
  return {Type::kString, std::string(text)};
}

bool IsTruthWord(std::string_view text) {
  const std::string lower = ToLower(text);
  return lower == "yes" || lower == "no" || lower == "on" || lower == "off";
}

std::optional<Value> ReadInTypeOf(const Value& old, std::string_view text) {
  if (old.type == Type::kString) return Value{Type::kString, std::string(text)};
  if (old.type == Type::kBool && IsTruthWord(text)) {
    return Value{Type::kBool, ToLower(text) == "yes" || ToLower(text) == "on" ? "true" : "false"};
  }
  const auto number = Number::Parse(text);
  if (const auto before = Number::Parse(old.text); number && before) {
    return Value{Type::kNumber, number->ToText(!before->IsWrittenWhole())};
  }
  if (old.type != Type::kOther || !MayBeTyped(old.text)) return std::nullopt;
  // Whatever the service makes of `yes`, `0644` or a date, it makes of another such value without quotes.
  const bool is_alike = IsTruthWord(old.text) ? IsTruthWord(text) : !text.empty() && !IsLetter(text.front());
  const Value plain = ReadPlainScalar(text);
  if (text == old.text || (is_alike && plain.type == Type::kOther)) return plain;
  if (number && !IsLetter(old.text.front())) return Value{Type::kNumber, number->ToText(false)};
  return std::nullopt;
}

Value ReadScalarOver(std::string_view text, const Value* old) {
  Value typed = ReadJobScalar(text);
  if (old == nullptr || typed.type == Type::kNull) return typed;
  return ReadInTypeOf(*old, text).value_or(std::move(typed));
}

// The length and code of a leading character that YAML forbids, or takes for a line break or a mark.
std::optional<std::pair<size_t, unsigned>> Unprintable(std::string_view text) {
  const auto byte = [&](size_t at) -> unsigned {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
  };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return {{1, byte(0)}};
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0) return {{2, byte(1)}};
  constexpr std::array<std::pair<std::string_view, unsigned>, 5> kSpecial = {{{"\u2028", 0x2028},
                                                                              {"\u2029", 0x2029},
                                                                              {"\ufeff", 0xfeff},
                                                                              {"\xef\xbf\xbe", 0xfffe},
                                                                              {"\xef\xbf\xbf", 0xffff}}};
  for (const auto& [bytes, code] : kSpecial) {
    if (text.starts_with(bytes)) return {{bytes.size(), code}};
  }
  return std::nullopt;
}

}  // namespace

bool Same(const Value& left, const Value& right) {
  if (left.type == Type::kNumber && right.type == Type::kNumber) {
    return Number::Parse(left.text) == Number::Parse(right.text);
  }
  if (left.type != right.type || left.text != right.text) return false;
  const auto by_key = [](const Value& parent) {
    std::multimap<std::string_view, const Value*> children;
    for (const Value& child : parent.children) children.emplace(child.key, &child);
    return children;
  };
  // A list's items have no keys, and so keep their order.
  return std::ranges::equal(by_key(left), by_key(right), [](const auto& a, const auto& b) {
    return a.first == b.first && Same(*a.second, *b.second);
  });
}

Value ReadJobValue(std::string_view text, const Value* replaced) {
  if (replaced && replaced->type == Type::kString && replaced->text == text) {
    return {Type::kString, std::string(text)};
  }
  if (!text.starts_with('{') || !text.ends_with('}')) return ReadScalarOver(text, replaced);
  const std::string_view inner = text.substr(1, text.size() - 2);
  if (inner.find_first_of("{}\"") != std::string_view::npos) return ReadJobScalar(text);
  Value list{Type::kList};
  if (inner.empty()) return list;
  std::string item;
  const auto add_item = [&] {
    const bool has_items = replaced && replaced->type == Type::kList && !replaced->children.empty();
    const Value* old =
        has_items ? &replaced->children[std::min(list.children.size(), replaced->children.size() - 1)]
                  : nullptr;
    list.children.push_back(ReadScalarOver(std::exchange(item, ""), old));
  };
  for (size_t at = 0; at < inner.size(); ++at) {
    if (inner[at] == ',') {
      add_item();
      continue;
    }
    if (inner.substr(at).starts_with("\\,")) ++at;
    item += inner[at];
  }
  add_item();
  return list;
}

Value ReadSecretValue(std::string_view text, const Value* replaced) {
  Value typed = ReadScalarOver(text, replaced);
  const bool keeps_type = replaced != nullptr && typed.type == replaced->type && typed.type != Type::kNull;
  return keeps_type ? typed : Value{Type::kString, std::string(text)};
}

Value ReadPlainScalar(std::string_view text) {
  constexpr std::array<std::string_view, 9> kTyped = {"null", "Null",  "NULL",  "true", "True",
                                                      "TRUE", "false", "False", "FALSE"};
  if (text.empty() || text == "~") return ReadJobScalar("null");
  if (std::find(kTyped.begin(), kTyped.end(), text) != kTyped.end() || ReadInteger(text)) {
    return ReadJobScalar(text);
  }
  if (Number::Parse(text)) return {Type::kNumber, std::string(text)};
  return {MayBeTyped(text) ? Type::kOther : Type::kString, std::string(text)};
}

std::string WriteInline(const Value& value) {
  if (value.type == Type::kString) return WriteString(value.text);
  if (value.type != Type::kList && value.type != Type::kMap) return value.text;
  const bool is_map = value.type == Type::kMap;
  std::vector<std::string> pieces;
  pieces.reserve(value.children.size());
  for (const Value& child : value.children) {
    pieces.push_back((is_map ? WriteString(child.key) + ": " : "") + WriteInline(child));
  }
  return is_map ? "{" + Join(pieces, ", ") + "}" : "[" + Join(pieces, ", ") + "]";
}

std::string WriteString(std::string_view text) {
  const auto is_harmless = [](char c) { return IsLetter(c) || HoldsOnly({&c, 1}, "0123456789_./-"); };
  const bool plain = !MayBeTyped(text) && (IsLetter(text.front()) || text.front() == '/') &&
                     std::all_of(text.begin(), text.end(), is_harmless);
  return plain ? std::string(text) : WriteQuoted(text);
}

std::string WriteQuoted(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto unprintable = Unprintable(text);
    if (text.front() == '\n') {
      quoted += "\\n";
    } else if (unprintable) {
      quoted += fmt::format("\\u{:04X}", unprintable->second);
    } else {
      if (text.front() == '"' || text.front() == '\\') quoted += '\\';
      quoted += text.front();
    }
    text.remove_prefix(unprintable ? unprintable->first : 1);
  }
  return quoted + '"';
}

}  // namespace edgejobs::config_edit
