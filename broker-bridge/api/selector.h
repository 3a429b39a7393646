#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/enum_names.h"
#include "common/base/json.h"
#include "common/base/result.h"

namespace edgejobs::api {

using Labels = StringMap;

// A Kubernetes label selector. With no requirements it matches everything.
struct Selector {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist };

  struct Requirement {
    std::string key;
    Operator op = Operator::kExists;
    std::vector<std::string> values;
  };

  std::vector<Requirement> requirements;

  bool Matches(const Labels& labels) const;
};

inline constexpr EnumNames<Selector::Operator, 4> kSelectorOperators{
    {"In", "NotIn", "Exists", "DoesNotExist"}};

// Takes `matchLabels` and `matchExpressions`, and refuses what Kubernetes would.
Result<Selector> ReadSelector(JsonView selector);

// Label selectors as `kubectl -l` takes them: "site=north,tier!=test,ring in (1,2),gpu,!retired".

// Refuses keys and values that no label can have. Blank text matches everything.
Result<Selector> ParseSelector(std::string_view text);

// As a manifest's `labelSelector`.
Json WriteSelector(const Selector& selector);

bool IsLabelKey(std::string_view key);
bool IsLabelValue(std::string_view value);

}  // namespace edgejobs::api
