#include "broker-bridge/api/selector.h"

#include <algorithm>
#include <cctype>

#include "broker-bridge/api/limits.h"
#include "common/base/text.h"

namespace edgejobs::api {
namespace {

using Operator = Selector::Operator;
using Requirement = Selector::Requirement;

// Every requirement and value is compared with every node's labels.
constexpr size_t kTermsMax = 2000;

constexpr size_t kLabelBytesMax = 63;
constexpr const char* kLabelRule =
    "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

Result<Requirement> ReadExpression(JsonView expression) {
  const std::string key = expression["key"].String();
  if (key.empty()) return Invalid("an expression has no key");
  const std::string name = expression["operator"].String();
  const auto op = kSelectorOperators.Parse(name);
  if (!op) {
    return Invalid("the operator {} is not In, NotIn, Exists or DoesNotExist", Quoted(name));
  }
  std::vector<std::string> values = expression["values"].Strings();
  const bool needs_values = op == Operator::kIn || op == Operator::kNotIn;
  if (needs_values == values.empty()) {
    return Invalid("the operator {} on {} {} values", name, Quoted(key), needs_values ? "needs" : "takes no");
  }
  return Requirement{key, *op, std::move(values)};
}

// At the commas that are outside brackets.
std::vector<std::string_view> SplitRequirements(std::string_view text) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  bool in_brackets = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == ')') in_brackets = text[i] == '(';
    if (text[i] != ',' || in_brackets) continue;
    pieces.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

// `rest` is what follows the key.
Result<Requirement> ParseComparison(std::string key, std::string_view rest) {
  if (rest.empty()) return Requirement{std::move(key), Operator::kExists};
  for (const std::string_view sign : {"!=", "==", "="}) {
    if (!rest.starts_with(sign)) continue;
    const std::string value(Trim(rest.substr(sign.size())));
    return Requirement{std::move(key), sign == "!=" ? Operator::kNotIn : Operator::kIn, {value}};
  }
  const size_t open = rest.find('(');
  const std::string_view word = Trim(rest.substr(0, open));
  if ((word != "in" && word != "notin") || open == std::string_view::npos || !rest.ends_with(')')) {
    return Invalid("write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY");
  }
  Requirement requirement{std::move(key), word == "in" ? Operator::kIn : Operator::kNotIn};
  for (const std::string_view value : Split(rest.substr(open + 1, rest.size() - open - 2), ',')) {
    requirement.values.emplace_back(Trim(value));
  }
  return requirement;
}

Result<Requirement> ParseRequirement(std::string_view text) {
  const size_t key_end = std::min(text.find_first_of(" \t=!()<>"), text.size());
  auto requirement = text.starts_with('!')
                         ? Requirement{std::string(Trim(text.substr(1))), Operator::kDoesNotExist}
                         : ParseComparison(std::string(text.substr(0, key_end)), Trim(text.substr(key_end)));
  if (!requirement) return requirement;
  if (!IsLabelKey(requirement->key)) {
    return Invalid("a label's key has {}, after an optional \"example.com/\"", kLabelRule);
  }
  if (!std::ranges::all_of(requirement->values, IsLabelValue))
    return Invalid("a label's value has {}", kLabelRule);
  return requirement;
}

}  // namespace

bool Selector::Matches(const Labels& labels) const {
  return std::ranges::all_of(requirements, [&](const Requirement& requirement) {
    const auto label = labels.find(requirement.key);
    const bool exists = label != labels.end();
    const bool listed = exists && std::ranges::count(requirement.values, label->second) > 0;
    switch (requirement.op) {
      case Operator::kIn: return listed;
      case Operator::kNotIn: return !listed;
      case Operator::kExists: return exists;
      case Operator::kDoesNotExist: return !exists;
    }
    return false;
  });
}

Result<Selector> ReadSelector(JsonView selector) {
  Selector read;
  for (const auto& [key, value] : selector["matchLabels"].StringMembers()) {
    read.requirements.push_back({key, Operator::kIn, {value}});
  }
  size_t terms = read.requirements.size();
  for (const JsonView expression : selector["matchExpressions"].Items()) {
    auto requirement = ReadExpression(expression);
    if (!requirement) return Forward(requirement);
    terms += std::max<size_t>(1, requirement->values.size());
    read.requirements.push_back(*std::move(requirement));
  }
  if (terms > kTermsMax) return Invalid("{} labels and values are over the limit of {}", terms, kTermsMax);
  return read;
}

bool IsLabelValue(std::string_view value) {
  const auto is_alphanumeric = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0;
  };
  if (value.empty()) return true;
  return value.size() <= kLabelBytesMax && is_alphanumeric(value.front()) && is_alphanumeric(value.back()) &&
         IsAlphanumericOr("-_.", value);
}

bool IsLabelKey(std::string_view key) {
  const std::vector<std::string_view> parts = Split(key, '/');
  if (parts.size() > 2 || (parts.size() == 2 && !IsObjectName(parts.front()))) return false;
  return !parts.back().empty() && IsLabelValue(parts.back());
}

Result<Selector> ParseSelector(std::string_view text) {
  Selector selector;
  if (Trim(text).empty()) return selector;
  for (const std::string_view piece : SplitRequirements(text)) {
    if (Trim(piece).empty()) return Invalid("{} has an extra comma", Quoted(text));
    auto requirement = ParseRequirement(Trim(piece));
    if (!requirement) return requirement.error().In(Quoted(Trim(piece)));
    selector.requirements.push_back(*std::move(requirement));
  }
  return selector;
}

Json WriteSelector(const Selector& selector) {
  StringMap labels;
  Json expressions = Json::Array();
  for (const auto& [key, op, values] : selector.requirements) {
    if (op == Operator::kIn && values.size() == 1 && labels.emplace(key, values.front()).second) continue;
    expressions.Add(
        Json::Object({{"key", key}, {"operator", kSelectorOperators.Of(op)}}).SetIfAny("values", values));
  }
  return Json::Object().SetIfAny("matchLabels", labels).SetIfAny("matchExpressions", expressions);
}

}  // namespace edgejobs::api
