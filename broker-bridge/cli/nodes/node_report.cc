#include "broker-bridge/cli/nodes/node_report.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kExpiryNotice = 30 * 24h;

struct Trouble {
  std::string code;  // For scripts.
  std::string text;
};

std::vector<Trouble> TroublesOf(JsonView edge_node, WallTime now) {
  const JsonView status = edge_node["status"];
  if (status["revoked"].Bool() || edge_node["metadata"]["deletionTimestamp"].Exists())
    return {{"Revoked", "revoked"}};
  if (!api::ReadEdgeNode(edge_node)) return {{"BadKey", "spec.publicKey is not a key"}};
  std::vector<Trouble> troubles;
  if (!status["version"].Exists()) troubles.push_back({"NeverConnected", "never connected"});
  if (status["sharedJoinFile"].Bool())
    troubles.push_back({"SharedJoinFile", "two devices share its join file"});
  const auto expiry = ParseTime(status["certificateExpiry"].String());
  if (expiry && *expiry <= now) {
    troubles.push_back({"CertificateExpired", "certificate expired"});
  } else if (expiry && *expiry < now + kExpiryNotice) {
    troubles.push_back({"CertificateExpiring", "certificate expires in " + FormatSpan(*expiry - now)});
  }
  return troubles;
}

std::string OrNone(std::string text) { return text.empty() ? "<none>" : std::move(text); }

std::string LabelsOf(JsonView edge_node) {
  std::vector<std::string> labels;
  for (const auto& [key, value] : edge_node["metadata"]["labels"].StringMembers())
    labels.push_back(fmt::format("{}={}", key, value));
  return Join(labels, ",");
}

}  // namespace

std::string NodesTable(const std::vector<Json>& edge_nodes, WallTime now, bool wide) {
  Table table{{"NAME", "STATUS", "SINCE", "VERSION", "ARCH", "TROUBLE"}};
  if (wide) table.back().insert(table.back().end(), {"CERTIFICATE-EXPIRY", "SIGNING-KEY", "LABELS"});
  for (const Json& edge_node : edge_nodes) {
    const api::EdgeNodeStatus status = api::ReadEdgeNodeStatus(edge_node);
    const auto since = ParseTime(status.since);
    std::vector<std::string> troubles;
    for (Trouble& trouble : TroublesOf(edge_node, now)) troubles.push_back(std::move(trouble.text));
    std::vector<std::string>& row = table.emplace_back();
    row = {edge_node["metadata"]["name"].String(),
           status.online ? "Online" : "Offline",
           OrNone(since ? FormatSpan(now - *since) : ""),
           OrNone(status.version),
           OrNone(status.architecture),
           OrNone(Join(troubles, ", "))};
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
                          {"trouble", Json::ArrayOf(TroublesOf(edge_node, now),
                                                    [](const Trouble& trouble) { return trouble.code; })}});
        for (const char* key : {"since", "version", "architecture", "certificateExpiry", "signingKey"})
          node.SetIfAny(key, status[key]);
        node.SetIfAny("labels", edge_node["metadata"]["labels"]);
        return node;
      }));
  return document;
}

}  // namespace edgejobs::cli
