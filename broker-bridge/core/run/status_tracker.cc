#include "broker-bridge/core/run/status_tracker.h"

#include "broker-bridge/api/limits.h"

namespace edgejobs::core {
namespace {

// Several times what any status can show. Past it, only the first failures keep their list of images.
constexpr size_t kImageDetailBytesMax = 4 * api::kObjectBytesMax;

size_t DetailBytes(const std::vector<protocol::ImageRecord>& images) {
  size_t bytes = 0;
  for (const protocol::ImageRecord& record : images) {
    bytes += sizeof record + record.image.size() + record.reason.size();
  }
  return bytes;
}

}  // namespace

StatusTracker::StatusTracker(JobStatus status, size_t listed_nodes_max)
    : status_(std::move(status)),
      lists_all_(Size() <= listed_nodes_max && status_.node_sets.empty()),
      phase_set_in_(Size()) {
  by_name_.reserve(Size());
  for (size_t node = 0; node < Size(); ++node) {
    by_name_.emplace(Node(node).name, node);
    Tally(Node(node), +1);
    image_detail_bytes_ += DetailBytes(Node(node).progress.images);
  }
}

std::optional<size_t> StatusTracker::Find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

void StatusTracker::Tally(const NodeStatus& node, int change) {
  by_phase_.at(static_cast<size_t>(node.phase)) += change;
  by_reason_code_.at(static_cast<size_t>(node.reason_code)) += change;
  if (FollowsDispatch(node.reason_code)) failed_after_dispatch_ += change;
  if (!node.HasEnded() && node.IsCommitted()) committed_ += change;
  if ((by_stage_[node.stage] += change) == 0) by_stage_.erase(node.stage);
  // Lockstep does not wait for a node that another job has, since that job may be waiting for this one.
  if (node.HasEnded() || node.reason_code == ReasonCode::kLaterStage ||
      node.reason_code == ReasonCode::kOtherJob)
    return;
  const int position =
      node.hold ? PositionOfHold(node.hold->before) + (node.phase == NodePhase::kInProgress ? 1 : 0) : 0;
  if ((by_position_[position] += change) == 0) by_position_.erase(position);
}

void StatusTracker::SetNode(size_t node, NodePhase phase, ReasonCode reason_code, std::string reason) {
  NodeStatus& status = status_.nodes[node];
  if (status.phase == phase && status.reason_code == reason_code && status.reason == reason) return;
  ++latest_;
  // A stop ends a held node's part as surely as a new phase does.
  if (status.phase != phase || (reason_code == ReasonCode::kStopped && status.reason_code != reason_code))
    phase_set_in_[node] = latest_;
  Tally(status, -1);
  status.phase = phase;
  status.reason_code = reason_code;
  status.reason = std::move(reason);
  Tally(status, +1);
  if (!lists_all_ && status.HasEnded() && !IsAmongFirstFailures(status)) std::string().swap(status.reason);
}

bool StatusTracker::IsAmongFirstFailures(const NodeStatus& node) const {
  return node.CountsAsFailed() && failed_after_dispatch_ <= api::kNodesInFullMax;
}

void StatusTracker::SetProgress(size_t node, protocol::Progress progress) {
  NodeStatus& status = status_.nodes[node];
  if (!IsAmongFirstFailures(status)) {
    if (!lists_all_ && status.HasEnded()) progress = protocol::Progress();
    if (image_detail_bytes_ > kImageDetailBytesMax) progress.images = std::vector<protocol::ImageRecord>();
  }
  if (status.progress == progress) return;
  ++latest_;
  image_detail_bytes_ += DetailBytes(progress.images) - DetailBytes(status.progress.images);
  status.progress = std::move(progress);
}

void StatusTracker::MarkNew() {
  FlushNow();
  begun_in_ = latest_;
}

void StatusTracker::Finish(JobPhase phase, std::string reason, WallTime now) {
  status_.phase = phase;
  status_.reason = std::move(reason);
  status_.completion_time = now;
  status_.waiting_until.reset();
  status_.pause.reset();
  FlushNow();
}

}  // namespace edgejobs::core
