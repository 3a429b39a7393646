#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/api/selector.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/views/phrases.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/time.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kExpiryNotice = 30 * 24h;
constexpr Duration kDropNotice = 1h;

struct Problem {
  std::string code;  // For scripts.
  std::string text;
};

std::vector<Problem> ProblemsOf(JsonView edge_node, WallTime now) {
  const JsonView status = edge_node["status"];
  if (status["revoked"].Bool() || edge_node["metadata"]["deletionTimestamp"].Exists())
    return {{"Revoked", "revoked"}};
  if (!api::ReadEdgeNode(edge_node)) return {{"BadKey", "spec.publicKey is not a valid key"}};
  std::vector<Problem> problems;
  if (!status["version"].Exists()) problems.push_back({"NeverConnected", "never connected"});
  if (status["sharedJoinFile"].Bool())
    problems.push_back({"SharedJoinFile", "two devices share its join file"});
  if (const auto dropped = ParseTime(status["lastDropTime"].String());
      dropped && now < *dropped + kDropNotice) {
    problems.push_back({"SendsTooMuch", fmt::format("sends too much: {} of its messages dropped",
                                                    status["droppedMessages"].Integer())});
  }
  const auto expiry = ParseTime(status["certificateExpiry"].String());
  if (expiry && *expiry <= now) {
    problems.push_back({"CertificateExpired", "certificate expired"});
  } else if (expiry && *expiry < now + kExpiryNotice) {
    problems.push_back({"CertificateExpiring", "certificate expires in " + FormatSpan(*expiry - now)});
  }
  return problems;
}

std::string OrNone(std::string text) { return text.empty() ? "<none>" : std::move(text); }

std::string LabelsOf(JsonView edge_node) {
  std::vector<std::string> labels;
  for (const auto& [key, value] : edge_node["metadata"]["labels"].StringMembers())
    labels.push_back(fmt::format("{}={}", key, value));
  return Join(labels, ",");
}

std::string NodesTable(const std::vector<Json>& edge_nodes, WallTime now, bool wide) {
  Table table{{"NAME", "STATUS", "SINCE", "AGENT-VERSION", "ARCH", "PROBLEMS"}};
  if (wide) table.back().insert(table.back().end(), {"CERTIFICATE-EXPIRY", "SIGNING-KEY", "LABELS"});
  for (const Json& edge_node : edge_nodes) {
    const api::EdgeNodeStatus status = api::ReadEdgeNodeStatus(edge_node);
    const auto since = ParseTime(status.since);
    std::vector<std::string> problems;
    for (Problem& problem : ProblemsOf(edge_node, now)) problems.push_back(std::move(problem.text));
    std::vector<std::string>& row = table.emplace_back();
    row = {edge_node["metadata"]["name"].String(),
           status.online ? "Online" : "Offline",
           OrNone(since ? FormatSpan(now - *since) : ""),
           OrNone(status.version),
           OrNone(status.architecture),
           OrNone(Join(problems, ", "))};
    if (wide) {
      row.insert(row.end(), {OrNone(status.certificate_expiry), OrNone(status.signing_key),
                             OrNone(LabelsOf(edge_node))});
    }
  }
  return FormatTable(table);
}

Json NodesDocument(const std::vector<Json>& edge_nodes, WallTime now) {
  Json document;
  document.Set(
      "nodes", Json::ArrayOf(edge_nodes, [now](const Json& edge_node) {
        const JsonView status = edge_node["status"];
        Json node =
            Json::Object({{"name", edge_node["metadata"]["name"]},
                          {"online", status["online"].Bool()},
                          {"trouble", Json::ArrayOf(ProblemsOf(edge_node, now),
                                                    [](const Problem& problem) { return problem.code; })}});
        for (const char* key : {"since", "version", "architecture", "certificateExpiry", "signingKey"})
          node.SetIfAny(key, status[key]);
        node.SetIfAny("labels", edge_node["metadata"]["labels"]);
        return node;
      }));
  return document;
}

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
  if (!nodes)
    return nodes.error().In("cannot list the Kubernetes Nodes, whose labels a selector also matches");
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
  CommandLine& line = program.Subcommand("nodes", "List the enrolled nodes, and any problems that they have");
  line.Add("names", "The nodes to show (default: all)", options->names)
      .ValueName("NODE")
      .Positional()
      .Check(CheckNodeArgument);
  line.Add("selector", "Show only the nodes that match this label selector", options->selector)
      .Short('l')
      .ValueName("SELECTOR")
      .Check([](std::string_view text) { return WithoutValue(api::ParseSelector(text)); });
  options->output.Declare(line);
  line.Details(
      "AGENT-VERSION is the version of the agent, edgejobs-edgecore, and not of a service that jobs upgrade. "
      "SINCE is how long the node has been online or offline.");
  line.Example("List the nodes that a job with this selector would run on", "-l site=north");
  line.Example("Show one node, with its certificate's expiry and its labels", "edge-1 -o wide");
  return {line, [options](const SharedOptions& shared) { return ShowNodes(shared, *options); }};
}

}  // namespace edgejobs::cli
