#include "broker-bridge/core/plans/lost_history.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

// A revision that is further ahead is a device's invention, and a plan that got past it could run out of
// numbers.
constexpr int64_t kRevisionLeadMax = 1'000'000;
constexpr Duration kEpochLeadMax = 24h * 366;

bool MayDiffer(const api::PlanSpec& spec, const protocol::Inventory& inventory) {
  return std::ranges::any_of(spec.steps, [&](const api::PlanStep& step) {
    return InfoOf(step.kind).changes_target && step.MatchOf(&inventory) != api::PlanStep::Match::kMatches;
  });
}

}  // namespace

LostHistory::LostHistory(const api::PlanSnapshot& plan, std::span<const std::string> selected,
                         const Nodes& nodes, WallTime now) {
  const bool has_revisions = plan.status && !plan.status->revisions.empty();
  const int64_t number_max = (has_revisions ? plan.status->revisions.back().number : 0) + kRevisionLeadMax;
  const int64_t epoch_max =
      std::max(has_revisions ? plan.status->RevisionEpoch() : 0, api::EpochAt(now + kEpochLeadMax));
  for (const std::string& node : selected) {
    const api::NodeInventory* inventory =
        nodes.cache.Find(node) == nullptr ? nullptr : nodes.inventories.Stored(node);
    if (inventory == nullptr) continue;
    for (const protocol::PlanRevision& revision : inventory->content->plans) {
      if (revision.plan == plan.ref.name && revision.number <= number_max && revision.epoch <= epoch_max)
        Note(revision, node);
    }
    // No resume could get past a time in the future, which comes from a clock that was wrong.
    if (inventory->unknown_change_at > changed_at_ && inventory->unknown_change_at <= now &&
        MayDiffer(*plan.spec, *inventory->content) && !nodes.plans.HasLost(plan.ref.name, node)) {
      changed_node_ = node;
      changed_at_ = inventory->unknown_change_at;
    }
  }
}

void LostHistory::Note(const protocol::PlanRevision& revision, const std::string& node) {
  if (!highest_.empty() && revision.Rank() > highest_.front().revision.Rank()) highest_.clear();
  if (highest_.empty() || (highest_.size() == 1 && revision.Replaces(highest_.front().revision)))
    highest_.push_back({revision, node});
}

std::string LostHistory::Contradicts(const api::PlanStatus& status) const {
  const api::Revision none;
  const api::Revision& current = status.revisions.empty() ? none : status.revisions.back();
  for (const auto& [revision, node] : highest_) {
    if (revision.Replaces(RevisionRef(revision.plan, status, current)))
      return fmt::format("node {} has had a revision {} that this plan does not know", node, revision.number);
  }
  if (status.revisions.empty() || changed_at_ <= current.time) return "";
  return fmt::format("node {} was changed by a job that the cluster does not know", changed_node_);
}

std::optional<protocol::PlanRevision> LostHistory::HighestRevision() const {
  return highest_.empty() ? std::nullopt : std::optional(highest_.front().revision);
}

}  // namespace edgejobs::core
