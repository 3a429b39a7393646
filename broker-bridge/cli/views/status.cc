#include <memory>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/frame.h"
#include "broker-bridge/cli/views/phrases.h"
#include "broker-bridge/cli/views/plan_text.h"
#include "broker-bridge/cli/views/screen.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

// Nothing is redrawn, so it may scroll a little.
constexpr size_t kStatusHeight = 60;

struct StatusOptions {
  std::string job;
  std::string node;
  Output output;
};

void ShowJob(const JobView& view, const Output& output) {
  if (output.IsDocument()) return output.Print(JobDocument(view));
  const WallTime now = ReadClocks().wall;
  // Nothing says when an edit was made, so only a new job can be overdue.
  const bool overdue = view.AwaitsBridge() && view.run == 0 && now >= view.created + kBridgeGracePeriod;
  const Display display = StdoutDisplay();
  Print(DrawFrame(view, {display, kStatusHeight, now, overdue ? kNoBridgeWarning : ""}));
  if (output.IsWide() && !view.nodes.empty()) Print("\n" + ListNodes(view, display));
}

// A script must not take the nodes that are left for all of them.
Result<> DamageOf(const JobView& view) {
  return view.damage.empty() ? Result<>() : Invalid("{}: {}", TitleOf(view.job), Printable(view.damage));
}

Result<> ShowNode(kube::BlockingClient& client, const JobView& view, const StatusOptions& options) {
  const NodeView* node = FindNode(view, options.node);
  if (node == nullptr && !view.damage.empty()) return DamageOf(view);
  if (node == nullptr && view.nodes.empty())
    return Fail(ErrorKind::kNotFound, "{} has no nodes: {}", TitleOf(view.job), Printable(view.reason));
  if (node == nullptr) {
    return Fail(ErrorKind::kNotFound,
                "{} has no node \"{}\"; `kubectl edgejobs status {} -o wide` lists its nodes",
                TitleOf(view.job), Printable(options.node), options.job);
  }
  // The node may not be enrolled, and the user may be allowed to read only jobs.
  std::optional<api::EdgeNodeStatus> edge_node;
  if (const auto object = client.Send(kube::Get(kube::EdgeNodes(), options.node)))
    edge_node = api::ReadEdgeNodeStatus(*object);
  if (options.output.IsDocument()) {
    options.output.Print(NodeDocument(view, *node, edge_node));
  } else {
    Print(DescribeNode(view, *node, edge_node, ReadClocks().wall, StdoutDisplay()));
  }
  return {};
}

Result<> ShowPlan(kube::BlockingClient& client, const StatusOptions& options) {
  if (!options.node.empty()) {
    return Invalid("a plan keeps no actions of a node; `kubectl edgejobs status {}` names the jobs that do",
                   options.job);
  }
  const auto found = FindPlan(client, options.job);
  if (!found) return Forward(found);
  const PlanView view = ViewOfPlan(found->object);
  if (options.output.IsDocument()) {
    options.output.Print(PlanDocument(view));
    return {};
  }
  const WallTime now = ReadClocks().wall;
  const bool overdue = !view.up_to_date && view.Revision() == 0 && now >= view.created + kBridgeGracePeriod;
  const Display display = StdoutDisplay();
  Print(DrawPlan(view, {display, kStatusHeight, now, overdue ? kNoBridgeWarning : ""}));
  if (options.output.IsWide()) Print(ListDifferingNodes(view, display));
  return {};
}

Result<> Status(const SharedOptions& shared, const StatusOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  if (NamesPlan(options.job)) return ShowPlan(client, options);
  const auto found = FindJob(client, options.job);
  if (!found) return Forward(found);
  auto sets = ReadNodeSetsOf(client, found->object);
  if (!sets) return Forward(sets);
  const JobView view = ViewOf(found->kind, found->object, *std::move(sets));
  if (!options.node.empty()) return ShowNode(client, view, options);
  ShowJob(view, options.output);
  return DamageOf(view);
}

}  // namespace

Command DeclareStatus(CommandLine& program) {
  CommandLine& line = program.Subcommand(
      "status", "Show the progress of a plan, a job or a job's node, and what it is waiting for");
  const auto options = std::make_shared<StatusOptions>();
  line.Add("job", kJobOrPlanArgumentHelp, options->job).ValueName("JOB|PLAN").Positional().Required();
  line.Add("node", "Show this node's actions and images", options->node).ValueName("NODE").Positional();
  options->output.Declare(line);
  line.Details(
      "A version shown here is history: it says what this job did, not what the node runs now. `kubectl "
      "edgejobs inventory` shows that.");
  return {line, [options](const SharedOptions& shared) { return Status(shared, *options); }};
}

}  // namespace edgejobs::cli
