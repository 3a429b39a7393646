#include "broker-bridge/cli/views/documents.h"

#include "broker-bridge/api/edge_node.h"

namespace edgejobs::cli {
namespace {

constexpr int kFormatVersion = 1;

Json TimeOrNull(const std::optional<WallTime>& time) { return time ? Json(FormatTime(*time)) : Json(); }

Json Head(const JobView& view) {
  Json counts = Json::Object({{"total", view.nodes.size()}});
  for (size_t state = 0; state < view.counts.size(); ++state)
    counts.Set(kNodeStates.names.at(state), view.counts.at(state));
  return Json::Object({{"formatVersion", kFormatVersion},
                       {"kind", InfoOf(view.job.kind).name},
                       {"name", view.job.name},
                       {"uid", view.job.uid},
                       {"phase", kViewPhases.Of(view.phase)},
                       {"upToDate", view.up_to_date},
                       {"restored", view.restored},
                       {"reason", view.reason},
                       {"notes", view.notes},
                       {"run", view.run},
                       {"stage", view.stage},
                       {"stages", view.stages},
                       {"startTime", TimeOrNull(view.start_time)},
                       {"completionTime", TimeOrNull(view.completion_time)},
                       {"waitingUntil", TimeOrNull(view.waiting_until)},
                       {"counts", std::move(counts)},
                       {"bytes", view.bytes}});
}

Json Entry(const NodeView& node) {
  return Json::Object({{"name", node.status.name},
                       {"state", kNodeStates.Of(node.state)},
                       {"phase", api::kNodePhases.Of(node.status.phase)},
                       {"reasonCode", NameOf(node.status.reason_code)},
                       {"reason", node.status.reason},
                       {"stage", node.status.stage},
                       {"detailed", node.detailed},
                       {"action", node.action ? Json(NameOf(*node.action)) : Json()},
                       {"percent", node.action ? Json(node.percent) : Json()},
                       {"bytes", node.bytes},
                       {"totalBytes", node.total_bytes}});
}

Json Groups(const JobView& view, const std::vector<ReasonGroup>& groups) {
  return Json::ArrayOf(groups, [&](const ReasonGroup& group) {
    const auto name = [&](size_t index) { return Json(view.nodes[index].status.name); };
    return Json::Object({{"reasonCode", NameOf(group.reason_code)},
                         {"reason", group.reason},
                         {"nodes", Json::ArrayOf(group.nodes, name)}});
  });
}

}  // namespace

Json JobDocument(const JobView& view) {
  Json document = Head(view);
  document.Set("failures", Groups(view, view.failures)).Set("waiting", Groups(view, view.waits));
  document.Set("nodes", Json::ArrayOf(view.nodes, Entry));
  return document;
}

Json NodeDocument(const JobView& view, const NodeView& node,
                  const std::optional<api::EdgeNodeStatus>& edge_node) {
  Json entry = Entry(node);
  entry.Set("online", edge_node ? Json(edge_node->online) : Json());
  entry.Set("actionFlow", Json::Array()).Set("imageStatus", Json::Array());
  entry.Set("currentVersion", "").Set("historicVersion", "");
  protocol::WriteProgress(node.status.progress, protocol::kReasonBytesMax, entry);
  Json document = Head(view);
  document.Set("node", std::move(entry));
  return document;
}

}  // namespace edgejobs::cli
