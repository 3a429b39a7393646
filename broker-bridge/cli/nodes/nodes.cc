#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/work_flags.h"
#include "broker-bridge/cli/nodes/node_printer.h"
#include "broker-bridge/cli/nodes/node_scope.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/clock.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kOfflineForMax = 3650 * 24h;

struct NodesOptions {
  NodeScope scope;
  NodeFilter filter;
  Output output;
};

void DeclareFilter(CommandLine& line, NodeFilter& filter) {
  const std::string heading = "Show only the nodes that (all of these)";
  line.Add("target", "Have this target; --version and --unhealthy then mean it", filter.target)
      .ValueName("NAME")
      .Under(heading);
  line.Add("version", "Have this version of --target, or else of their default target", filter.version)
      .ValueName("VERSION")
      .Under(heading);
  line.Add("unhealthy", "Have a target that fails its health check", filter.unhealthy).Under(heading);
  line.Add("has-image", "Have these images", filter.has_images)
      .ValueName("IMAGE")
      .Check(CheckImageName)
      .Under(heading);
  line.Add("lacks-image", "Have none of these images", filter.lacks_images)
      .ValueName("IMAGE")
      .Check(CheckImageName)
      .Under(heading);
  line.Add("search", "Have this text in their name or in a label's value", filter.search)
      .ValueName("TEXT")
      .Under(heading);
  std::vector<std::string> problems{std::string(kAnyProblem)};
  problems.insert(problems.end(), kProblemCodes.begin(), kProblemCodes.end());
  line.Add("problem", "Have this problem", filter.problem)
      .ValueName("CODE")
      .Choices(std::move(problems))
      .Under(heading);
  line.Add("online", "Are online", filter.online).Under(heading);
  line.Add("offline-for", "Have been offline for at least this long, such as 1d", filter.offline_for, 0s,
           kOfflineForMax)
      .Under(heading);
  line.Add("disk-above", "Use more than this percentage of a disk", filter.disk_above, 0, 99).Under(heading);
}

Result<> ShowNodes(const SharedOptions& shared, const NodesOptions& options) {
  const WallTime now = ReadClocks().wall;
  NodePrinter printer(options.output, options.filter.NeedsInventory(), now);
  std::vector<std::string> unknown;
  bool has_any = false;
  const auto not_enrolled = options.scope.Visit(shared, now, [&](const EdgeNodeView& node) {
    has_any = true;
    const NodeFilter::Verdict verdict = options.filter.Judge(node, now);
    if (verdict == NodeFilter::Verdict::kYes) printer.Add(node);
    if (verdict == NodeFilter::Verdict::kUnknown) unknown.push_back(node.name);
  });
  if (!not_enrolled) return Forward(not_enrolled);
  printer.Finish();
  (void)std::fflush(stdout);
  if (printer.IsEmpty() && not_enrolled->empty() && !options.output.IsDocument()) {
    fmt::print(stderr, "{}\n",
               !has_any && options.scope.IsWholeFleet()
                   ? "No node is enrolled; `kubectl edgejobs enroll` adds one."
                   : "No enrolled node matches.");
    if (!options.filter.version.empty() && options.filter.target.empty())
      fmt::print(stderr, "Without --target, --version means each node's default target.\n");
  }
  if (!unknown.empty()) {
    fmt::print(stderr, "warning: left out {} whose inventory is missing, cut short or cannot tell: {}\n",
               Counted(unknown.size(), "node"), FirstNames(unknown, unknown.size()));
  }
  return CheckAllEnrolled(*not_enrolled);
}

}  // namespace

Command DeclareNodes(CommandLine& program) {
  const auto options = std::make_shared<NodesOptions>();
  CommandLine& line = program.Subcommand("nodes", "List the enrolled nodes, and any problems that they have");
  options->scope.Declare(line);
  options->output.Declare(line, {"name", "csv"});
  DeclareFilter(line, options->filter);
  line.Details(
      "AGENT-VERSION is the version of the agent, edgejobs-edgecore, and not of a service that jobs upgrade. "
      "SINCE is how long the node has been online or offline.");
  line.Example("List the nodes that a job with this selector would run on", "-l site=north");
  line.Example("Name the nodes that still run an old version", "--target till --version v1.0.0 -o name");
  line.Example("Show one node, with its targets, its certificate's expiry and its labels", "edge-1 -o wide");
  return {line, [options](const SharedOptions& shared) { return ShowNodes(shared, *options); }};
}

}  // namespace edgejobs::cli
