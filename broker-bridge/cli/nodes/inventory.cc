#include <algorithm>
#include <cstdio>
#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/nodes/inventory_view.h"
#include "broker-bridge/cli/nodes/node_scope.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/clock.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

// For each target, unless the output is wide.
constexpr size_t kStragglersShownMax = 20;

struct InventoryOptions {
  NodeScope scope;
  std::string target;
  Output output;
};

std::string VersionOrUnknown(const std::string& version) { return version.empty() ? "<unknown>" : version; }

std::string VersionsTable(const InventoryView& view) {
  Table table{{"TARGET", "VERSION", "NODES", "UNHEALTHY", "OFFLINE"}};
  for (const TargetView& target : view.targets) {
    for (const VersionCount& count : target.versions) {
      table.push_back({target.name, VersionOrUnknown(count.version), std::to_string(count.nodes),
                       std::to_string(count.unhealthy), std::to_string(count.offline)});
    }
  }
  return FormatTable(table);
}

std::string StragglersTable(const InventoryView& view, size_t shown_max, WallTime now) {
  Table table{{"STRAGGLER", "TARGET", "VERSION", "HEALTH", "SINCE", "STATUS"}};
  size_t omitted = 0;
  for (const TargetView& target : view.targets) {
    const size_t shown = std::min(shown_max, target.stragglers.size());
    omitted += target.stragglers.size() - shown;
    for (size_t index = 0; index < shown; ++index) {
      const Installation& one = target.installations[target.stragglers[index]];
      table.push_back({one.node, target.name, VersionOrUnknown(one.version),
                       one.healthy ? "Healthy" : "Unhealthy", FormatSpan(now - one.since),
                       one.online ? "Online" : "Offline"});
    }
  }
  if (table.size() == 1) return "";
  return "\n" + FormatTable(table) +
         (omitted == 0 ? "" : fmt::format("and {} more, which -o wide lists\n", omitted));
}

void PrintInventoryTables(const InventoryView& view, bool wide, WallTime now) {
  if (!view.targets.empty()) {
    fmt::print("{}{}", VersionsTable(view),
               StragglersTable(view, wide ? SIZE_MAX : kStragglersShownMax, now));
  } else {
    fmt::print(stderr, "{}\n",
               view.nodes == 0 ? "No enrolled node matches." : "No node reports such a target.");
  }
  if (const std::vector<std::string>& names = view.without_inventory; !names.empty()) {
    fmt::print("{}No inventory from {}: {}\n", view.targets.empty() ? "" : "\n",
               Counted(names.size(), "node"), FirstNames(names, names.size()));
  }
}

void PrintInventoryCsv(const InventoryView& view) {
  const auto truth = [](bool value) { return value ? "true" : "false"; };
  fmt::print("node,target,version,healthy,since,online,straggler\n");
  for (const TargetView& target : view.targets) {
    for (const Installation& one : target.installations) {
      fmt::print("{}", CsvLine({one.node, target.name, one.version, truth(one.healthy), FormatTime(one.since),
                                truth(one.online), truth(target.IsStraggler(one))}));
    }
  }
  for (const std::string& node : view.without_inventory)
    fmt::print("{}", CsvLine({node, "", "", "", "", "", ""}));
}

Json TargetEntry(const TargetView& target) {
  const auto write_count = [](const VersionCount& count) {
    return Json::Object({{"version", count.version},
                         {"nodes", count.nodes},
                         {"unhealthy", count.unhealthy},
                         {"offline", count.offline}});
  };
  const auto write_straggler = [&](size_t index) {
    const Installation& one = target.installations[index];
    return Json::Object({{"name", one.node},
                         {"version", one.version},
                         {"healthy", one.healthy},
                         {"since", FormatTime(one.since)},
                         {"online", one.online}});
  };
  Json entry =
      Json::Object({{"name", target.name}, {"versions", Json::ArrayOf(target.versions, write_count)}});
  entry.Set("stragglers", Json::ArrayOf(target.stragglers, write_straggler));
  return entry;
}

Result<> ShowInventory(const SharedOptions& shared, const InventoryOptions& options) {
  const WallTime now = ReadClocks().wall;
  InventoryBuilder builder(options.target);
  const auto not_enrolled =
      options.scope.Visit(shared, now, [&](const EdgeNodeView& node) { builder.Add(node); });
  if (!not_enrolled) return Forward(not_enrolled);
  const InventoryView view = std::move(builder).Finish();
  if (options.output.IsDocument()) {
    Json document = Json::Object({{"nodes", view.nodes}, {"withoutInventory", view.without_inventory}});
    options.output.Print(document.Set("targets", Json::ArrayOf(view.targets, TargetEntry)));
  } else if (options.output.IsCsv()) {
    PrintInventoryCsv(view);
  } else {
    PrintInventoryTables(view, options.output.IsWide(), now);
  }
  return CheckAllEnrolled(*not_enrolled);
}

}  // namespace

Command DeclareInventory(CommandLine& program) {
  const auto options = std::make_shared<InventoryOptions>();
  CommandLine& line =
      program.Subcommand("inventory", "Count the versions that the nodes run, and list the stragglers");
  options->scope.Declare(line);
  line.Add("target", "Show only this target", options->target).ValueName("NAME");
  options->output.Declare(line, {"csv"});
  line.Details(
      "A straggler is a node whose target is unhealthy, or does not have the most common version. An offline "
      "node "
      "counts with what it last reported. CSV has a row for each target of each node.");
  line.Example("Show what one site runs", "-l site=north");
  line.Example("List the whole fleet for a spreadsheet", "-o csv");
  return {line, [options](const SharedOptions& shared) { return ShowInventory(shared, *options); }};
}

}  // namespace edgejobs::cli
