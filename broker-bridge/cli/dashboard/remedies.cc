#include "broker-bridge/cli/dashboard/remedies.h"

#include <regex>
#include <vector>

#include "broker-bridge/cli/dashboard/assets.h"
#include "common/base/text.h"

namespace edgejobs::cli::dashboard {
namespace {

struct Remedy {
  std::string symptom;  // A reason code, or a part of a reason, in which "..." stands for any text.
  std::string fix;
};

// The rows of the tables that are about a node. A first cell has its symptoms in backticks or in quotes.
std::vector<Remedy> ReadRemedies() {
  const std::regex symptom("[`\"]([^`\"]+)[`\"]");
  const std::regex link(R"(\[([^\]]*)\]\([^)]*\))");
  std::vector<Remedy> remedies;
  bool is_of_nodes = false;
  for (const std::string_view line : Split(FindAsset("troubleshooting.md"), '\n')) {
    if (line.starts_with("## ")) is_of_nodes = line.starts_with("## By a node");
    const std::vector<std::string_view> cells = Split(line, '|');
    if (!is_of_nodes || cells.size() != 5) continue;
    const std::string first(cells[1]);
    const std::string fix = std::regex_replace(std::string(Trim(cells[3])), link, "$1");
    for (std::sregex_iterator match(first.begin(), first.end(), symptom); match != std::sregex_iterator();
         ++match)
      remedies.push_back({match->str(1), fix});
  }
  return remedies;
}

bool Shows(std::string_view reason, std::string_view symptom) {
  const size_t gap = symptom.find("...");
  const size_t start = reason.find(symptom.substr(0, gap));
  return start != std::string_view::npos &&
         (gap == std::string_view::npos || Shows(reason.substr(start), symptom.substr(gap + 3)));
}

}  // namespace

std::string RemedyFor(api::ReasonCode reason_code, std::string_view reason) {
  static const std::vector<Remedy> remedies = ReadRemedies();
  const bool is_general =
      reason_code == api::ReasonCode::kActionFailed || reason_code == api::ReasonCode::kRefused;
  const Remedy* of_code = nullptr;
  const Remedy* of_reason = nullptr;
  for (const Remedy& remedy : remedies) {
    if (api::ParseReasonCode(remedy.symptom) != api::ReasonCode::kNone) {
      if (remedy.symptom == NameOf(reason_code)) of_code = &remedy;
    } else if (is_general && Shows(reason, remedy.symptom) &&
               (of_reason == nullptr || remedy.symptom.size() > of_reason->symptom.size())) {
      of_reason = &remedy;
    }
  }
  if (of_reason != nullptr) return of_reason->fix;
  return of_code != nullptr ? of_code->fix : "";
}

}  // namespace edgejobs::cli::dashboard
