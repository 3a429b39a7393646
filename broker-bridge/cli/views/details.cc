#include "broker-bridge/cli/views/details.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/protocol/image_name.h"

namespace edgejobs::cli {
namespace {

using protocol::ImageRecord;

std::string NumberOrNothing(size_t number) { return number == 0 ? "" : std::to_string(number); }
std::string BytesOrNothing(int64_t bytes, int64_t total) {
  return bytes + total == 0 ? "" : FormatBytes(bytes, total);
}

std::string DescribeConnection(const api::EdgeNodeStatus& edge_node) {
  std::string text = edge_node.online ? "online" : "offline";
  if (edge_node.since) text += " since " + FormatTime(*edge_node.since);
  if (!edge_node.version.empty())
    text += fmt::format(", agent {} on {}", edge_node.version, edge_node.architecture);
  return text;
}

Table Summary(const JobView& view, const NodeView& node, const std::optional<api::EdgeNodeStatus>& edge_node,
              WallTime now) {
  const api::NodeStatus& status = node.status;
  Table rows;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) rows.push_back({fmt::format("{}:", name), std::string(value)});
  };
  add("Node", status.name);
  add("Phase", api::kNodePhases.Of(status.phase));
  add("Reason code", NameOf(status.reason_code));
  add("Reason", status.reason);
  add("Stage", NumberOrNothing(status.stage));
  if (status.hold && node.state == NodeState::kWaiting) add("Held before", NameOf(status.hold->before));
  add("Version before the job", status.progress.historic_version);
  if (const std::string& version = status.progress.current_version; !version.empty())
    add("Version after the job", version + " (history: the node may run another version now)");
  if (status.progress.new_keys) add("New keys", Join(*status.progress.new_keys, ", "));
  add("Transfer", Join(DescribeTraffic(TrafficOf(status.progress)), ", "));
  add("Fallback", TrafficOf(status.progress).note);
  if (edge_node) add("Device", DescribeConnection(*edge_node));
  const std::string run = view.run == 0 ? "" : fmt::format(", run {}", view.run);
  add("Job", fmt::format("{}, {}{}", TitleOf(view.job), kViewPhases.Of(view.phase), run));
  add("Job's reason", ReasonOf(view, now));
  if (!node.detailed)
    add("Note", "this job is so large that its status keeps no actions or images for this node");
  return rows;
}

Table Actions(const NodeView& node) {
  Table rows{{"ACTION", "RESULT", "TIME", "REASON"}};
  for (const protocol::ActionRecord& record : node.status.progress.actions)
    rows.push_back({std::string(NameOf(record.action)), record.succeeded ? "succeeded" : "failed",
                    record.time, record.reason});
  if (node.action) rows.push_back({std::string(NameOf(*node.action)), "running", "", ""});
  return rows;
}

std::string ResultOf(const ImageRecord& image, const NodeView& node) {
  if (!image.ended) return node.state == NodeState::kRunning ? "running" : "unfinished";
  if (!image.succeeded) return image.removed ? "not removed" : "failed";
  if (image.removed) return image.absent ? "absent" : "removed";
  if (!image.pinned) return "present";
  return *image.pinned ? "pinned" : "present, pin ignored";
}

Table Images(const NodeView& node) {
  Table rows{{"IMAGE", "RESULT", "PULLED", "DIGEST", "REASON"}};
  for (const ImageRecord& image : node.status.progress.images) {
    rows.push_back({image.image, ResultOf(image, node),
                    BytesOrNothing(image.bytes, image.succeeded ? 0 : image.total_bytes),
                    ShortDigest(image.digest), image.reason});
  }
  return rows;
}

}  // namespace

std::string DrawTable(Table rows, const Display& display) {
  for (auto& row : rows) {
    for (std::string& cell : row) cell = cell.empty() ? "-" : Ellipsize(cell, kNoLimit, display);
  }
  return FormatTable(rows);
}

std::string ListNodes(const JobView& view, const Display& display) {
  Table rows{{"NODE", "PHASE", "CODE", "STAGE", "ACTION", "PULLED", "REASON"}};
  for (const NodeView& node : view.nodes) {
    const api::NodeStatus& status = node.status;
    rows.push_back({status.name, std::string(api::kNodePhases.Of(status.phase)),
                    std::string(NameOf(status.reason_code)), NumberOrNothing(status.stage),
                    node.action ? fmt::format("{} {}%", NameOf(*node.action), node.percent) : "",
                    BytesOrNothing(node.bytes, node.total_bytes), status.reason});
  }
  return DrawTable(std::move(rows), display);
}

std::string DescribeNode(const JobView& view, const NodeView& node,
                         const std::optional<api::EdgeNodeStatus>& edge_node, WallTime now,
                         const Display& display) {
  std::string text = DrawTable(Summary(view, node, edge_node, now), display);
  for (const Table& table : {Actions(node), Images(node)}) {
    if (table.size() > 1) text += "\n" + DrawTable(table, display);
  }
  return text;
}

}  // namespace edgejobs::cli
