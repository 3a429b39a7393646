#include "broker-bridge/cli/nodes/node_view.h"

#include <algorithm>

#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"
#include "common/protocol/versions.h"

namespace edgejobs::cli {
namespace {

using Verdict = NodeFilter::Verdict;

constexpr Duration kDropNotice = 1h;

void AddInventoryProblems(const protocol::Inventory& inventory, std::vector<Problem>& problems) {
  std::vector<std::string> unhealthy;
  for (const protocol::TargetState& target : inventory.targets) {
    if (!target.healthy) unhealthy.push_back(target.name);
  }
  if (!unhealthy.empty()) {
    problems.push_back({"Unhealthy", fmt::format("{} {} unhealthy", FirstNames(unhealthy, unhealthy.size()),
                                                 unhealthy.size() == 1 ? "is" : "are")});
  }
  if (const int64_t percent = inventory.DiskPercent().value_or(0); percent >= api::kFullDiskPercent)
    problems.push_back({"DiskFull", fmt::format("disk is {}% full", percent)});
}

Verdict VerdictOf(bool holds) { return holds ? Verdict::kYes : Verdict::kNo; }

bool Mentions(const EdgeNodeView& node, const std::string& text) {
  const bool has_key = text.find('=') != std::string::npos;
  return node.name.find(text) != std::string::npos ||
         std::ranges::any_of(node.labels, [&](const auto& label) {
           return ToLower(has_key ? label.first + "=" + label.second : label.second).find(text) !=
                  std::string::npos;
         });
}

Verdict JudgeTargets(const NodeFilter& filter, const protocol::Inventory& inventory) {
  const bool any_unhealthy = !std::ranges::all_of(inventory.targets, &protocol::TargetState::healthy);
  if (filter.target.empty() && filter.version.empty()) return VerdictOf(!filter.unhealthy || any_unhealthy);
  const protocol::TargetState* target = inventory.FindTarget(filter.target);
  if (target == nullptr || (filter.unhealthy && target->healthy)) return Verdict::kNo;
  if (filter.version.empty()) return Verdict::kYes;
  if (target->version.empty()) return filter.version == "?" ? Verdict::kYes : Verdict::kUnknown;
  return VerdictOf(target->version == filter.version || IsSameVersion(target->version, filter.version));
}

Verdict JudgeImage(const protocol::Inventory& inventory, const std::string& image, bool wanted) {
  if (!inventory.images) return Verdict::kUnknown;
  if (FindImage(*inventory.images, image) != nullptr) return VerdictOf(wanted);
  return inventory.images_omitted > 0 ? Verdict::kUnknown : VerdictOf(!wanted);
}

}  // namespace

std::vector<Problem> ProblemsOf(const EdgeNodeView& node, WallTime now) {
  const api::EdgeNodeStatus& status = node.status;
  if (node.revoked) return {{"Revoked", "revoked"}};
  if (!node.key) return {{"BadKey", "spec.publicKey is not a valid key"}};
  std::vector<Problem> problems;
  if (status.version.empty()) problems.push_back({"NeverConnected", "never connected"});
  if (node.Inventory() != nullptr) AddInventoryProblems(*node.Inventory(), problems);
  if (status.shared_join_file) problems.push_back({"SharedJoinFile", "two devices share its join file"});
  if (const auto dropped = status.last_drop_time; dropped && now < *dropped + kDropNotice) {
    problems.push_back(
        {"SendsTooMuch", fmt::format("sends too much: {} of its messages dropped", status.dropped_messages)});
  }
  const auto expiry = status.certificate_expiry;
  if (expiry && *expiry <= now) {
    problems.push_back({"CertificateExpired", "certificate expired"});
  } else if (expiry && *expiry < now + kExpiryNotice) {
    problems.push_back({"CertificateExpiring", "certificate expires in " + FormatSpan(*expiry - now)});
  }
  return problems;
}

EdgeNodeView ViewOfEdgeNode(JsonView edge_node, WallTime now) {
  api::EdgeNodeSnapshot snapshot = api::ReadEdgeNodeSnapshot(edge_node);
  EdgeNodeView view{.name = std::move(snapshot.name),
                    .labels = edge_node["metadata"]["labels"].StringMembers(),
                    .time_zone = edge_node["spec"]["timeZone"].String(),
                    .revoked = snapshot.status.revoked || snapshot.deleting,
                    .key = snapshot.node ? std::optional(snapshot.node->key) : std::nullopt,
                    .status = std::move(snapshot.status),
                    .inventory = std::move(snapshot.inventory)};
  if (!view.status.online) {
    const std::optional<WallTime> since = view.status.since;
    view.offline_since = since ? since : ParseTime(edge_node["metadata"]["creationTimestamp"].String());
  }
  view.problems = ProblemsOf(view, now);
  return view;
}

bool NodeFilter::NeedsInventory() const {
  return !target.empty() || !version.empty() || unhealthy || !has_images.empty() || !lacks_images.empty() ||
         disk_above >= 0;
}

Verdict NodeFilter::Judge(const EdgeNodeView& node, WallTime now) const {
  if (offline_for >= 0s && (!node.offline_since || now - *node.offline_since < offline_for))
    return Verdict::kNo;
  const auto is_wanted = [&](const Problem& one) { return problem == kAnyProblem || one.code == problem; };
  if ((online && !node.status.online) ||
      (!problem.empty() && std::ranges::none_of(node.problems, is_wanted)) ||
      (!search.empty() && !Mentions(node, ToLower(search))))
    return Verdict::kNo;
  if (!NeedsInventory()) return Verdict::kYes;
  // What a revoked device last said is no longer the fleet's.
  if (node.revoked) return Verdict::kNo;
  const protocol::Inventory* inventory = node.Inventory();
  if (inventory == nullptr) return Verdict::kUnknown;
  Verdict verdict = JudgeTargets(*this, *inventory);
  for (const std::string& image : has_images)
    verdict = std::min(verdict, JudgeImage(*inventory, image, true));
  for (const std::string& image : lacks_images)
    verdict = std::min(verdict, JudgeImage(*inventory, image, false));
  if (disk_above < 0) return verdict;
  const std::optional<int64_t> percent = inventory->DiskPercent();
  return std::min(verdict, percent ? VerdictOf(*percent > disk_above) : Verdict::kUnknown);
}

}  // namespace edgejobs::cli
