#include "broker-bridge/cli/views/documents.h"

#include "broker-bridge/api/edge_node.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr int kFormatVersion = 1;

Json TimeOrNull(const std::optional<WallTime>& time) { return time ? Json(FormatTime(*time)) : Json(); }

Json TrafficDocument(const protocol::Traffic& traffic) {
  return Json::Object({{"registryBytes", traffic.registry_bytes},
                       {"peerBytes", traffic.peer_bytes},
                       {"savedBytes", traffic.saved_bytes}});
}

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
                       {"cancelled", view.cancelled},
                       {"plan", view.plan},
                       {"reason", view.reason},
                       {"notes", view.notes},
                       {"run", view.run},
                       {"stage", view.stage},
                       {"stages", view.stages},
                       {"startTime", TimeOrNull(view.start_time)},
                       {"completionTime", TimeOrNull(view.completion_time)},
                       {"waitingUntil", TimeOrNull(view.waiting_until)},
                       {"counts", std::move(counts)},
                       {"bytes", view.bytes},
                       {"transfer", TrafficDocument(view.traffic)}});
}

Json Entry(const NodeView& node) {
  return Json::Object(
      {{"name", node.status.name},
       {"state", kNodeStates.Of(node.state)},
       {"phase", api::kNodePhases.Of(node.status.phase)},
       {"reasonCode", NameOf(node.status.reason_code)},
       {"reason", node.status.reason},
       {"stage", node.status.stage},
       {"detailed", node.detailed},
       {"action", node.action ? Json(NameOf(*node.action)) : Json()},
       {"percent", node.action ? Json(node.percent) : Json()},
       {"bytes", node.bytes},
       {"totalBytes", node.total_bytes},
       {"transfer",
        TrafficDocument(TrafficOf(node.status.progress)).Set("note", TrafficOf(node.status.progress).note)}});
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
  protocol::Progress progress = node.status.progress;
  progress.traffic = {};  // The entry has it, with every key.
  protocol::WriteProgress(progress, protocol::kReasonBytesMax, entry);
  Json document = Head(view);
  document.Set("node", std::move(entry));
  return document;
}

Json PlanDocument(const PlanView& view) {
  const api::PlanStatus& status = view.status;
  Json counts =
      Json::Object({{"total", status.counts.Total()}, {"withoutInventory", status.counts.without_inventory}});
  for (size_t state = 0; state < status.counts.by_state.size(); ++state)
    counts.Set(ToLower(api::kPlanNodeStates.names.at(state)), status.counts.by_state.at(state));
  const auto write_node = [](const api::DifferingNode& node) {
    return Json::Object(
        {{"name", node.name}, {"state", api::kPlanNodeStates.Of(node.state)}, {"reason", node.reason}});
  };
  const auto write_job = [](const api::PlanJob& job) {
    return Json::Object({{"kind", InfoOf(job.kind).name}, {"name", job.name}});
  };
  return Json::Object({{"formatVersion", kFormatVersion},
                       {"kind", api::kPlanKind},
                       {"name", view.plan.name},
                       {"uid", view.plan.uid},
                       {"phase", view.PhaseName()},
                       {"upToDate", view.up_to_date},
                       {"reason", view.reason},
                       {"notes", view.notes},
                       {"revision", view.Revision()},
                       {"counts", std::move(counts)},
                       {"differing", Json::ArrayOf(status.differing, write_node)},
                       {"withoutInventory", status.without_inventory},
                       {"jobs", Json::ArrayOf(status.jobs, write_job)}});
}

Json ChangesDocument(const std::vector<FleetChange>& changes) {
  const auto write = [](const FleetChange& change) {
    return Json::Object({{"time", FormatTime(change.time)},
                         {"author", change.author},
                         {"object", change.object},
                         {"change", change.content}})
        .SetIfAny("revision", change.revision);
  };
  return Json::Object({{"formatVersion", kFormatVersion}, {"changes", Json::ArrayOf(changes, write)}});
}

Json HistoryDocument(const PlanView& view) {
  const auto write = [&](const api::Revision& revision) {
    return Json::Object({{"revision", revision.number},
                         {"current", revision.number == view.Revision()},
                         {"time", FormatTime(revision.time)},
                         {"author", revision.author},
                         {"rolledOut", revision.rolled_out},
                         {"undoTo", revision.undo_to},
                         {"stopReason", revision.stop_reason},
                         {"content", ContentOf(revision)}});
  };
  return Json::Object({{"formatVersion", kFormatVersion},
                       {"name", view.plan.name},
                       {"revisions", Json::ArrayOf(view.status.revisions, write)}});
}

}  // namespace edgejobs::cli
