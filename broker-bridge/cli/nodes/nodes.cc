#include <algorithm>
#include <memory>
#include <set>

#include "broker-bridge/api/selector.h"
#include "broker-bridge/cli/nodes/commands.h"
#include "broker-bridge/cli/nodes/edge_node.h"
#include "broker-bridge/cli/nodes/node_report.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

struct NodesOptions {
  std::vector<std::string> names;
  std::string selector;
  Output output;
};

struct Listing {
  std::vector<Json> edge_nodes;
  std::vector<std::string> not_enrolled;
};

Result<Listing> List(kube::BlockingClient& client, const std::vector<std::string>& names) {
  if (names.empty()) {
    auto all = client.ListAll(kube::List(kube::EdgeNodes()));
    if (!all) return Forward(all);
    return Listing{*std::move(all)};
  }
  Listing listing;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    auto edge_node = GetEdgeNode(client, name);
    if (!edge_node && edge_node.error().kind != ErrorKind::kNotFound) return Forward(edge_node);
    edge_node ? listing.edge_nodes.push_back(*std::move(edge_node)) : listing.not_enrolled.push_back(name);
  }
  return listing;
}

// As for a job, the selector also sees the labels of the Kubernetes Node of the same name.
Result<> Select(kube::BlockingClient& client, const api::Selector& selector, std::vector<Json>& edge_nodes) {
  const auto nodes = client.ListAll(kube::List({"v1", "nodes"}).MetadataOnly());
  if (!nodes) return nodes.error().In("a selector also needs the labels of the Nodes");
  std::map<std::string, JsonView> labels_of;
  for (const Json& node : *nodes) labels_of[node["metadata"]["name"].String()] = node["metadata"]["labels"];
  std::erase_if(edge_nodes, [&](const Json& edge_node) {
    StringMap labels = edge_node["metadata"]["labels"].StringMembers();
    labels.merge(labels_of[edge_node["metadata"]["name"].String()].StringMembers());
    return !selector.Matches(labels);
  });
  return {};
}

Result<> ShowNodes(const SharedOptions& shared, const NodesOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  auto listing = List(client, options.names);
  if (!listing) return Forward(listing);
  if (!options.selector.empty()) {
    const auto selected = Select(client, api::ParseSelector(options.selector).value(), listing->edge_nodes);
    if (!selected) return selected;
  }

  const WallTime now = ReadClocks().wall;
  if (options.output.IsDocument()) {
    options.output.Print(NodesDocument(listing->edge_nodes, now));
  } else if (!listing->edge_nodes.empty()) {
    fmt::print("{}", NodesTable(listing->edge_nodes, now, options.output.IsWide()));
  } else if (listing->not_enrolled.empty()) {
    fmt::print(stderr, "{}\n",
               options.selector.empty() ? "No node is enrolled; `kubectl edgejobs enroll` adds one."
                                        : "No enrolled node matches the selector.");
  }
  if (listing->not_enrolled.empty()) return {};
  return Fail(ErrorKind::kNotFound, "not enrolled: {}", Join(listing->not_enrolled, ", "));
}

}  // namespace

Command DeclareNodes(CommandLine& program) {
  const auto options = std::make_shared<NodesOptions>();
  CommandLine& line = program.Subcommand("nodes", "List the enrolled nodes, and any trouble that they have");
  line.Add("names", "The nodes to show; without any, all", options->names)
      .ValueName("NODE")
      .Positional()
      .Check(CheckNodeArgument);
  line.Add("selector", "Only nodes with these labels, as for a job", options->selector)
      .Short('l')
      .ValueName("SELECTOR")
      .Check([](std::string_view text) -> Result<> {
        const auto selector = api::ParseSelector(text);
        return selector ? Result<>() : Forward(selector);
      });
  options->output.Declare(line);
  line.Example("The nodes that a job with this selector would run on", "-l site=north");
  line.Example("One node, with its certificate's expiry and its labels", "edge-1 -o wide");
  return {line, [options](const SharedOptions& shared) { return ShowNodes(shared, *options); }};
}

}  // namespace edgejobs::cli
