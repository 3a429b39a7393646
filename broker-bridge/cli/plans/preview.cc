#include "broker-bridge/cli/plans/preview.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include "broker-bridge/cli/jobs/selected_nodes.h"
#include "broker-bridge/cli/jobs/wait_flags.h"
#include "broker-bridge/cli/jobs/warnings.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

using Match = api::PlanStep::Match;
using Outcome = NodeForecast::Outcome;

std::string DescribeDoubt(const api::PlanStep& step, Match match, const protocol::Inventory& inventory) {
  if (InfoOf(step.kind).lists_images && match == Match::kNeedsProbe) return "lists only some of its images";
  const bool is_version = !step.work.task.version.empty();
  return step.DescribeDifference(&inventory) + (is_version ? ", but only a job can tell which build" : "");
}

Result<std::string> DescribeForecasts(kube::BlockingClient& client, const api::PlanSpec& plan) {
  std::map<std::string, NodeForecast> forecasts;
  const auto nodes =
      SelectedNodes(client, plan.selection, kDryRunTimeout, [&](const api::EdgeNodeSnapshot& node) {
        const auto& inventory = node.inventory;
        forecasts.emplace(node.name, Forecast(plan, inventory ? inventory->content.Get() : nullptr));
      });
  if (!nodes) return Forward(nodes);
  if (nodes->empty()) return "warning: the plan would select no nodes\n";

  // In the order of Outcome.
  constexpr EnumNames<Outcome, 3> kOutcomes{{"would change", "cannot tell", "matches"}};
  std::map<Outcome, size_t> counts;
  size_t unreachable = 0;
  Table table = {{"NODE", "STATE", "FORECAST"}};
  for (const api::NodeStatus& node : *nodes) {
    if (node.HasEnded()) {
      ++unreachable;
      table.push_back({node.name, "-", fmt::format("would fail: {}", Explain(node.reason_code))});
      continue;
    }
    const auto& [outcome, reason] = forecasts.at(node.name);
    ++counts[outcome];
    if (outcome == Outcome::kMatches) continue;
    table.push_back({node.name, node.reason_code == api::ReasonCode::kOffline ? "Offline" : "Online",
                     fmt::format("{}: {}", kOutcomes.Of(outcome), reason)});
  }
  return fmt::format("The plan would select {}: {} to change, {} matching, {} that it cannot see into{}.\n{}",
                     Counted(nodes->size(), "node"), counts[Outcome::kChanges], counts[Outcome::kMatches],
                     counts[Outcome::kUnknown],
                     unreachable > 0 ? fmt::format(", {} not enrolled", unreachable) : "",
                     table.size() > 1 ? FormatTable(table) : "");
}

}  // namespace

NodeForecast Forecast(const api::PlanSpec& plan, const protocol::Inventory* inventory) {
  if (inventory == nullptr) return {Outcome::kUnknown, plan.steps.front().DescribeDifference(nullptr)};
  NodeForecast forecast;
  std::vector<std::string> reasons;
  for (const api::PlanStep& step : plan.steps) {
    const Match match = step.MatchOf(inventory);
    if (match == Match::kMatches) continue;
    const bool differs = match == Match::kDiffers;
    forecast.outcome = std::min(forecast.outcome, differs ? Outcome::kChanges : Outcome::kUnknown);
    reasons.push_back(differs ? step.DescribeDifference(inventory) : DescribeDoubt(step, match, *inventory));
  }
  forecast.reason = Join(reasons, "; ");
  return forecast;
}

void PrintPreview(kube::BlockingClient& client, JsonView plan_spec) {
  const auto plan = api::ReadPlanSpec(plan_spec);
  const auto text = plan ? DescribeForecasts(client, *plan) : Forward(plan);
  if (!text) {
    return fmt::print(stderr, "warning: cannot tell which nodes the plan would change: {}\n",
                      Printable(text.error().message));
  }
  fmt::print(stderr, "{}", *text);
  WarnOfUnusedLabels(client, *plan);
}

}  // namespace edgejobs::cli
