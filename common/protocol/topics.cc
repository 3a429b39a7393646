#include "common/protocol/topics.h"

#include <algorithm>

#include "common/base/invariant.h"
#include "common/base/overloaded.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::protocol {
namespace {

constexpr size_t kWireNameBytesMax = 63;
constexpr size_t kHashDigits = 32;
constexpr size_t kPrefixBytesMax = 64;

bool IsPrefixLevel(std::string_view level) { return !level.empty() && IsAlphanumericOr("_-", level); }

}  // namespace

std::string WireName(std::string_view name) {
  Invariant(IsObjectName(name), "a name is checked before it goes into a topic");
  std::string wire(name);
  std::ranges::replace(wire, '.', '_');
  if (wire.size() <= kWireNameBytesMax) return wire;
  // No name has two dots in a row, so no short name can look like this.
  return fmt::format("{}__{}", wire.substr(0, kWireNameBytesMax - kHashDigits - 2),
                     Sha256Hex(name).substr(0, kHashDigits));
}

Result<Topics> Topics::WithPrefix(std::string_view prefix) {
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (prefix.size() > kPrefixBytesMax || !std::ranges::all_of(Split(prefix, '/'), IsPrefixLevel)) {
    return Invalid(
        "the topic prefix \"{}\" must be up to {} letters, digits, '_' and '-', with '/' between levels",
        prefix, kPrefixBytesMax);
  }
  Topics topics;
  topics.prefix_ = std::string(prefix);  // Assigning the view draws a false warning from GCC 12 on armv7.
  return topics;
}

std::string Topics::Under(std::string_view wire_node, std::string_view rest) const {
  return fmt::format("{}/nodes/{}/{}", prefix_, wire_node, rest);
}

std::string Topics::OfJob(std::string_view node, std::string_view channel, Kind kind,
                          std::string_view job) const {
  return Under(WireName(node), fmt::format("{}/{}/{}", channel, InfoOf(kind).lower_case, WireName(job)));
}

std::string Topics::OfTask(std::string_view node, Kind kind, std::string_view job) const {
  return OfJob(node, "tasks", kind, job);
}

std::string Topics::Of(const Message& message) const {
  const std::string& node = message.node;
  return std::visit(
      Overloaded{
          [&](const TaskResult& result) {
            return OfJob(node, "results", result.run.job.kind, result.run.job.name);
          },
          [&](const Presence&) { return Under(WireName(node), "presence"); },
          [&](const Ping&) { return Under(WireName(node), "control/down"); },
          [&](const Challenge&) { return Under(WireName(node), "control/up"); },
          [&](const Echo&) { return Under(WireName(node), "control/down"); },
          [&](const Pong&) { return Under(WireName(node), "control/up"); },
          [&](const HealthCheck&) { return Under(WireName(node), "control/down"); },
          [&](const HealthReport&) { return Under(WireName(node), "control/up"); },
          [&](const RotateKey&) { return Under(WireName(node), "control/down"); },
          [&](const ShowCertificate&) { return Under(WireName(node), "control/down"); },
          [&](const Certificate&) { return Under(WireName(node), "control/up"); },
          [&](const RenewCertificate&) { return Under(WireName(node), "control/down"); },
          [&](const Diagnose&) { return Under(WireName(node), "control/down"); },
          [&](const Diagnosis&) { return Under(WireName(node), "control/up"); },
          [&](const ShowInventory&) { return Under(WireName(node), "control/down"); },
          [&](const InventoryReport&) { return Under(WireName(node), "control/up"); },
          [&](const TransferRequest&) { return Under(WireName(node), "control/up"); },
          [&](const TransferGrant&) { return Under(WireName(node), "control/down"); },
          [&](const Enroll& request) { return Under(request.seat, "control/up"); },
          [&](const Enrollment& answer) { return OfAnswersTo(answer.seat); },
          [&](const auto& order) { return OfTask(node, order.run.job.kind, order.run.job.name); },
      },
      message.body);
}

std::string_view Topics::NodeOf(std::string_view topic) const {
  constexpr std::string_view kNodes = "/nodes/";
  if (!topic.starts_with(prefix_)) return {};
  topic.remove_prefix(prefix_.size());
  if (!topic.starts_with(kNodes)) return {};
  topic.remove_prefix(kNodes.size());
  return topic.substr(0, topic.find('/'));
}

bool Topics::IsTask(std::string_view topic) const {
  const std::string_view node = NodeOf(topic);
  return !node.empty() && topic.substr(node.end() - topic.begin()).starts_with("/tasks/");
}

bool Topics::IsPresence(std::string_view topic) const {
  const std::string_view node = NodeOf(topic);
  return !node.empty() && topic.substr(node.end() - topic.begin()) == "/presence";
}

std::vector<std::string> Topics::NodeFilters(std::string_view node) const {
  const std::string wire = WireName(node);
  return {Under(wire, "control/down"), Under(wire, "tasks/+/+")};
}

std::vector<std::string> Topics::BridgeFilters() const {
  return {Under("+", "results/+/+"), Under("+", "control/up"), Under("+", "presence")};
}

std::string Topics::TasksFilter() const { return Under("+", "tasks/+/+"); }

}  // namespace edgejobs::protocol
