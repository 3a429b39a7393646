#include "broker-bridge/registry/challenge.h"

#include "common/base/text.h"

namespace edgejobs::registry {
namespace {

// Splits at the commas outside quotes, and takes the quotes off.
std::vector<std::string> SplitList(std::string_view list) {
  std::vector<std::string> items(1);
  bool quoted = false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '"') {
      quoted = !quoted;
    } else if (list[i] == ',' && !quoted) {
      items.emplace_back();
    } else {
      if (list[i] == '\\' && quoted && i + 1 < list.size()) ++i;
      items.back() += list[i];
    }
  }
  return items;
}

}  // namespace

std::optional<StringMap> FindBearerChallenge(const std::vector<std::string>& headers) {
  std::optional<StringMap> parameters;
  // An item is "name=value", with a scheme and a space in front where a challenge begins.
  for (const std::string& item : SplitList(Join(headers, ","))) {
    const size_t equals = item.find('=');
    const std::string head = ToLower(Trim(std::string_view(item).substr(0, equals)));
    const size_t space = head.find(' ');
    if (space != std::string::npos || (equals == std::string::npos && !head.empty())) {
      if (parameters) break;
      if (head.substr(0, space) == "bearer") parameters.emplace();
    }
    if (!parameters || equals == std::string::npos) continue;
    parameters->emplace(head.substr(head.rfind(' ') + 1), Trim(std::string_view(item).substr(equals + 1)));
  }
  return parameters;
}

}  // namespace edgejobs::registry
