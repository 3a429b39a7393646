#include "bench/driver/figures.h"

#include <algorithm>

#include "broker-bridge/api/limits.h"
#include "common/base/text.h"

namespace edgejobs::bench {
namespace {

using enum Trial::Kind;

constexpr int64_t kBaselineNodesMax = 500;
constexpr int64_t kSerialNodes = 100;
constexpr int64_t kIdleNodes = 1000;
constexpr int64_t kLargeNodes = 10'000;
constexpr int64_t kHugeNodes = 100'000;
constexpr int64_t kGroupedNodesMax = 20'000;
constexpr int64_t kFloodNodes = 100;
constexpr int64_t kDistanceNodes = 2000;
constexpr int64_t kWideSpecNodes = 5000;
constexpr int64_t kManyJobsNodes = 50;
constexpr double kLargeBridgeMib = 50;
// Ten times the work may take this many times as long.
constexpr double kProportional = 12;

Reading Of(Trial::Kind kind, int64_t nodes, std::string quantity = "seconds") {
  return {{nodes, kind}, std::move(quantity)};
}

std::optional<double> If(bool applies, double target) {
  return applies ? std::optional(target) : std::nullopt;
}

Figure Speedup(std::string name, Trial::Kind ours, int64_t nodes, std::optional<double> target) {
  return {std::move(name), Of(kBaseline, nodes), Of(ours, nodes), std::nullopt, target};
}

std::vector<Figure> AgentFigures(int64_t idle_nodes) {
  return {{"agent_rss_mib", Of(kAgentMemory, 0, "rss_mib"), {}, 12},
          {"agent_anon_mib", Of(kAgentMemory, 0, "anon_mib"), {}, 4},
          {"agent_idle_bytes", Of(kIdle, idle_nodes, "agent_bytes"), {}, 1024},
          {"pull_ratio", Of(kPull, 0, "job_seconds"), Of(kPull, 0, "direct_seconds"), 1.1}};
}

std::vector<Figure> TransferFigures() {
  return {{"site_bytes_ratio", Of(kSite, 0, "bytes"), Of(kSite, 0, "image_bytes"), 1.05},
          {"delta_bytes_ratio", Of(kDelta, 0, "patch_bytes"), Of(kDelta, 0, "layer_bytes"), 0.015},
          {"site_delta_saving", Of(kDelta, 0, "plain_bytes"), Of(kDelta, 0, "site_bytes"), {}, 500},
          {"delta_seconds_ratio", Of(kDelta, 0), Of(kDelta, 0, "gzip_seconds"), 10},
          {"delta_vs_bsdiff", Of(kRealUpdates, 0, "worst_ratio"), {}, 1.2},
          {"limit_peak", Of(kLimit, 0, "peak"), {}, 1.1},
          {"limit_use", Of(kLimit, 0, "use"), {}, {}, 0.8},
          {"transfer_rss_mib", Of(kPatchMemory, 0, "mib"), {}, 48}};
}

// Those that any size has.
std::vector<Figure> SizedFigures(int64_t nodes) {
  const auto named = [&](std::string_view stem) { return fmt::format("{}_{}", stem, nodes); };
  const bool large = nodes == kLargeNodes;
  std::vector<Figure> figures{
      {named("seconds"), Of(kJob, nodes)},
      {named("writes"), Of(kJob, nodes, "writes"), {}, large ? 30 : If(nodes == kHugeNodes, 50)}};
  if (nodes <= kBaselineNodesMax) {
    figures.push_back(Speedup(named("speedup"), kJob, nodes, nodes == 100 ? 15 : If(nodes == 500, 100)));
  }
  return figures;
}

// Those that any size has, but that are worth their time only on a large fleet.
std::vector<Figure> LargeFleetFigures(int64_t nodes) {
  const auto named = [&](std::string_view stem) { return fmt::format("{}_{}", stem, nodes); };
  const bool large = nodes == kLargeNodes;
  return {
      {named("floor_ratio"), Of(kJob, nodes), Of(kFloor, nodes), large ? 1.3 : If(nodes == kHugeNodes, 2)},
      {named("growth"), Of(kJob, nodes), Of(kJob, std::max<int64_t>(1, nodes / 10)),
       If(large, kProportional)},
      {named("small_job_ratio"), Of(kSideBySide, nodes, "small_seconds"),
       Of(kSideBySide, nodes, "large_seconds"), If(large, 0.1)},
      {named("plan_ratio"), Of(kPlan, nodes), Of(kPlan, nodes, "job_seconds"), If(large, 1.5)},
      {named("dashboard_first_view_seconds"), Of(kDashboard, nodes, "first_view_seconds"), {}, If(large, 2)},
      {named("dashboard_all_nodes_seconds"), Of(kDashboard, nodes, "all_nodes_seconds")},
      {named("dashboard_page_seconds"),
       Of(kDashboard, nodes, "page_seconds"),
       {},
       large ? 2 : If(nodes == kHugeNodes, 5)},
      {named("dashboard_change_seconds"),
       Of(kDashboard, nodes, "change_seconds"),
       {},
       large ? 2 : If(nodes == kHugeNodes, 5)},
      {named("failures_unlisted"), Of(kFailures, nodes, "nodes_amiss"), {}, 0},
      {named("failures_kib"), Of(kFailures, nodes, "object_kib"), {}, api::kObjectBytesMax >> 10},
      {named("kills_lost"), Of(kKills, nodes, "nodes_amiss"), {}, 0},
  };
}

// Those that any size has, but that are worth their time only past the size at which a status is packed.
std::vector<Figure> HugeFleetFigures(int64_t nodes) {
  const auto named = [&](std::string_view stem) { return fmt::format("{}_{}", stem, nodes); };
  return {
      {named("bridge_rss_mib"),
       Of(kJob, nodes, "bridge_peak_mib"),
       {},
       nodes == kLargeNodes ? kLargeBridgeMib : If(nodes == kHugeNodes, 300)},
      {named("restart_writes"), Of(kRestart, nodes, "writes"), {}, 0},
      {named("watch_seconds"), Of(kViews, nodes, "watch_seconds"), {}, 2},
      {named("rollout_lost"), Of(kRollout, nodes, "nodes_amiss"), {}, 0},
  };
}

// Each has a size of its own, at which it has its target. `other_size` takes the place of that, for a quick
// try, and is added to the name.
std::vector<Figure> StressFigures(std::optional<int64_t> other_size = {}) {
  const auto of = [&](Trial::Kind kind, int64_t nodes, std::string quantity = "seconds") {
    return Of(kind, other_size.value_or(nodes), std::move(quantity));
  };
  std::vector<Figure> figures{
      {"wide_spec_rss_mib", of(kWideSpec, kWideSpecNodes, "bridge_peak_mib"), {}, 120},
      {"distance_ratio", of(kDistance, kDistanceNodes), of(kDistance, kDistanceNodes, "near_seconds"), 1.5},
      {"flood_ratio", of(kFlood, kFloodNodes), of(kFlood, kFloodNodes, "calm_seconds"), 3},
      {"burst_ratio", of(kFlood, kFloodNodes, "burst_seconds"), of(kFlood, kFloodNodes, "calm_seconds")},
      {"enroll_seconds", of(kEnroll, kLargeNodes), {}, 60},
  };
  if (!other_size) return figures;
  for (Figure& figure : figures) {
    figure.name += fmt::format("_{}", *other_size);
    figure.at_most.reset();
  }
  return figures;
}

// Those that belong to one size.
std::vector<Figure> FixedFigures(int64_t nodes) {
  const auto tenfold = [](std::string name, Trial::Kind kind) {
    return Figure{std::move(name), Of(kind, kManyJobsNodes), Of(kind, kManyJobsNodes, "tenth_seconds"),
                  kProportional};
  };
  switch (nodes) {
    case kManyJobsNodes:
      return {tenfold("many_jobs_growth", kManyJobs), tenfold("start_up_growth", kStartUp)};
    case kSerialNodes: return {Speedup("speedup_serial", kSerialJob, nodes, 1.5)};
    case kIdleNodes:
      return {{"idle_api_writes", Of(kIdle, nodes, "writes"), {}, 0},
              {"enrol_seconds_1000", Of(kToken, nodes), {}, 60}};
    case kLargeNodes: return {{"bridge_rss_mib", Of(kJob, nodes, "bridge_peak_mib"), {}, kLargeBridgeMib}};
    default: return {};
  }
}

void Append(std::vector<Figure>& figures, const std::vector<Figure>& more) {
  figures.insert(figures.end(), more.begin(), more.end());
}

Result<Figure> Named(const std::string& name, int64_t idle_nodes) {
  std::vector<Figure> known = AgentFigures(idle_nodes);
  Append(known, StressFigures());
  Append(known, TransferFigures());
  for (const int64_t nodes : {kManyJobsNodes, kSerialNodes, kIdleNodes, kLargeNodes})
    Append(known, FixedFigures(nodes));
  const int64_t nodes = ParseInteger(Split(name, '_').back()).value_or(0);
  if (nodes > 0 && std::cmp_less_equal(nodes, api::kNodesPerJobMax)) {
    Append(known, SizedFigures(nodes));
    Append(known, LargeFleetFigures(nodes));
    Append(known, HugeFleetFigures(nodes));
    Append(known, StressFigures(nodes));
  }
  const auto found = std::ranges::find(known, name, &Figure::name);
  if (found == known.end())
    return Invalid("--only: there is no figure \"{}\"; docs/reference/performance.md lists them", name);
  return *found;
}

}  // namespace

Result<std::vector<Figure>> ChooseFigures(const std::vector<int64_t>& sizes,
                                          const std::vector<std::string>& only) {
  // The idle agent and the idle fleet share their minute.
  const bool idle_fleet = only.empty() ? std::ranges::count(sizes, kIdleNodes) > 0
                                       : std::ranges::count(only, "idle_api_writes") > 0;
  const int64_t idle_nodes = idle_fleet ? kIdleNodes : 0;
  std::vector<Figure> figures;
  for (const std::string& name : std::set(only.begin(), only.end())) {
    const auto figure = Named(name, idle_nodes);
    if (!figure) return Forward(figure);
    figures.push_back(*figure);
  }
  if (!only.empty()) return figures;

  for (const int64_t nodes : std::set(sizes.begin(), sizes.end())) {
    Append(figures, SizedFigures(nodes));
    Append(figures, FixedFigures(nodes));
    if (nodes > kIdleNodes) Append(figures, LargeFleetFigures(nodes));
    if (nodes == kLargeNodes) Append(figures, StressFigures());
    if (nodes == kLargeNodes) Append(figures, TransferFigures());
    if (nodes > kGroupedNodesMax) Append(figures, HugeFleetFigures(nodes));
  }
  Append(figures, AgentFigures(idle_nodes));
  return figures;
}

std::set<Trial> TrialsFor(const std::vector<Figure>& figures) {
  std::set<Trial> trials;
  for (const Figure& figure : figures) {
    trials.insert(figure.reading.trial);
    if (figure.divisor) trials.insert(figure.divisor->trial);
  }
  return trials;
}

}  // namespace edgejobs::bench
