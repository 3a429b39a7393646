#include "broker-bridge/cli/nodes/node_printer.h"

#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

std::vector<std::string> PartOfEach(const std::vector<Problem>& problems, std::string Problem::*part) {
  std::vector<std::string> parts;
  parts.reserve(problems.size());
  for (const Problem& problem : problems) parts.push_back(problem.*part);
  return parts;
}

// An empty one for a node that has none.
const protocol::Inventory& InventoryOrEmpty(const EdgeNodeView& node) {
  static const protocol::Inventory none;
  return node.Inventory() != nullptr ? *node.Inventory() : none;
}

std::string JoinTargets(const protocol::Inventory& inventory) {
  std::vector<std::string> targets;
  targets.reserve(inventory.targets.size());
  for (const protocol::TargetState& target : inventory.targets)
    targets.push_back(fmt::format("{}={}", target.name, target.version.empty() ? "?" : target.version));
  return Join(targets, ",");
}

std::string DiskUse(const protocol::Inventory& inventory, std::string_view unit) {
  const std::optional<int64_t> percent = inventory.DiskPercent();
  return percent ? fmt::format("{}{}", *percent, unit) : "";
}

// Without the images, which can be a hundred times the rest.
Json InventoryEntry(const api::NodeInventory& inventory) {
  protocol::Inventory content = *inventory.content;
  content.images = {};
  const Json written = ToJson(content);
  return Json::Object({{"targets", api::WriteTargets(inventory)}})
      .SetIfAny("disk", written["disk"])
      .SetIfAny("system", written["system"]);
}

}  // namespace

Json NodeEntry(const EdgeNodeView& node) {
  const api::EdgeNodeStatus& status = node.status;
  Json entry = Json::Object({{"name", node.name},
                             {"online", status.online},
                             {"trouble", PartOfEach(node.problems, &Problem::code)}});
  entry.SetIfAny("since", FormatTimeIfAny(status.since)).SetIfAny("version", status.version);
  entry.SetIfAny("architecture", status.architecture)
      .SetIfAny("certificateExpiry", FormatTimeIfAny(status.certificate_expiry));
  entry.SetIfAny("signingKey", status.signing_key).SetIfAny("labels", node.labels);
  entry.SetIfAny("timeZone", node.time_zone);
  if (node.inventory) entry.Set("inventory", InventoryEntry(*node.inventory));
  return entry;
}

std::string NodeCsvLine(const EdgeNodeView& node) {
  const api::EdgeNodeStatus& status = node.status;
  const protocol::Inventory& inventory = InventoryOrEmpty(node);
  return CsvLine({node.name, status.online ? "true" : "false", FormatTimeIfAny(status.since), status.version,
                  status.architecture, Join(PartOfEach(node.problems, &Problem::code), ","),
                  JoinTargets(inventory), DiskUse(inventory, ""), inventory.os, inventory.kernel,
                  inventory.runtime, node.time_zone, JoinLabels(node.labels)});
}

std::vector<std::string> NodePrinter::Heading() const {
  std::vector<std::string> row{"NAME", "STATUS", "SINCE", "AGENT-VERSION", "ARCH", "PROBLEMS"};
  if (with_inventory_) row.insert(row.end(), {"TARGETS", "DISK"});
  if (output_.IsWide()) row.insert(row.end(), {"TIME-ZONE", "CERTIFICATE-EXPIRY", "SIGNING-KEY", "LABELS"});
  return row;
}

std::vector<std::string> NodePrinter::Row(const EdgeNodeView& node) const {
  const api::EdgeNodeStatus& status = node.status;
  std::vector<std::string> row{node.name,
                               status.online ? "Online" : "Offline",
                               status.since ? FormatSpan(now_ - *status.since) : "",
                               status.version,
                               status.architecture,
                               Join(PartOfEach(node.problems, &Problem::text), ", ")};
  if (with_inventory_)
    row.insert(row.end(), {JoinTargets(InventoryOrEmpty(node)), DiskUse(InventoryOrEmpty(node), "%")});
  if (output_.IsWide())
    row.insert(row.end(), {node.time_zone, FormatTimeIfAny(status.certificate_expiry), status.signing_key,
                           JoinLabels(node.labels)});
  for (std::string& cell : row) {
    if (cell.empty()) cell = "<none>";
  }
  return row;
}

void NodePrinter::Add(const EdgeNodeView& node) {
  const bool is_first = std::exchange(is_empty_, false);
  if (output_.IsDocument()) return list_.Add(NodeEntry(node));
  if (output_.IsName()) return fmt::print("{}\n", Printable(node.name));
  if (output_.IsCsv()) return fmt::print("{}{}", is_first ? kNodesCsvHeading : "", NodeCsvLine(node));
  if (is_first) table_.push_back(Heading());
  table_.push_back(Row(node));
}

void NodePrinter::Finish() {
  if (output_.IsDocument()) list_.Finish();
  if (output_.IsCsv() && is_empty_) fmt::print("{}", kNodesCsvHeading);
  fmt::print("{}", FormatTable(table_));
}

}  // namespace edgejobs::cli
