#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "broker-bridge/core/api_types.h"

namespace edgejobs::core {

// A job's status in memory. Every change goes through here, so that the counts stay right and the tracker
// knows what the API server does not have yet. Only its Run changes it.
class StatusTracker {
 public:
  // Counts changes. A write stores all of them up to the revision at which it began.
  using Revision = uint64_t;

  // A status with more nodes than `listed_nodes_max` shows few of them in full, so it keeps little detail.
  StatusTracker(JobStatus status, size_t listed_nodes_max);
  StatusTracker(const StatusTracker&) = delete;
  StatusTracker& operator=(const StatusTracker&) = delete;

  const JobStatus& Status() const { return status_; }
  const NodeStatus& Node(size_t node) const { return status_.nodes[node]; }
  size_t Size() const { return status_.nodes.size(); }
  std::optional<size_t> Find(const std::string& name) const;
  bool IsFinished() const { return status_.phase != JobPhase::kInProgress; }
  bool IsStopped() const { return !status_.stop_reason.empty(); }

  size_t Count(NodePhase phase) const { return by_phase_.at(static_cast<size_t>(phase)); }
  size_t Count(ReasonCode reason_code) const { return by_reason_code_.at(static_cast<size_t>(reason_code)); }
  // The nodes that the tolerance is a share of.
  size_t CountJudged() const { return Size() - Count(NodePhase::kSkipped); }
  size_t CountFailed() const {
    return Count(NodePhase::kFailure) + Count(NodePhase::kUnknown) + Count(ReasonCode::kUnhealthy);
  }
  // The nodes that got the task, and then failed or fell silent.
  size_t CountFailedAfterDispatch() const { return failed_after_dispatch_; }
  // The nodes that may have begun, and have not ended.
  size_t CountCommitted() const { return committed_; }
  bool HasNodesInStage(size_t stage) const { return by_stage_.contains(stage); }

  // Whether every unfinished node of the current stage has come as far as the hold before `action`.
  bool AllHaveReached(protocol::Action action) const { return SlowestPosition() >= PositionOfHold(action); }
  // How far the slowest of those nodes is. It changes whenever AllHaveReached does.
  int SlowestPosition() const { return by_position_.empty() ? INT32_MAX : by_position_.begin()->first; }

  void SetNode(size_t node, NodePhase phase, ReasonCode reason_code, std::string reason = {});
  void SetProgress(size_t node, protocol::Progress progress);
  void SetHold(size_t node, protocol::HoldPoint hold) { ChangeCounted(node, &NodeStatus::hold, hold); }
  void SetAttempt(size_t node, std::string attempt) {
    ChangeCounted(node, &NodeStatus::attempt, std::move(attempt));
  }
  void SetKey(size_t node, std::string key) { Change(status_.nodes[node].key, std::move(key)); }
  void SetStage(size_t node, size_t stage) { ChangeCounted(node, &NodeStatus::stage, stage); }

  // Sets one of the job's own fields: `tracker.Set(&JobStatus::reason, text)`.
  template <typename Field>
  void Set(Field JobStatus::*field, std::type_identity_t<Field> value) {
    Change(status_.*field, std::move(value));
  }
  void Finish(JobPhase phase, std::string reason, WallTime now);

  // Sets the fields that belong to one write. That is no change.
  void Stamp(std::string write_id, std::string identity) {
    status_.write_id = std::move(write_id);
    status_.identity = std::move(identity);
  }

  // Asks for a write even if nothing has changed, as proof that the job is still ours.
  void Touch() { ++latest_; }
  // Asks for the next write to go at once.
  void FlushNow() { urgent_ = ++latest_; }
  // For a run that no stored status has yet. Another bridge may have stored it otherwise.
  void MarkNew();
  bool IsNew() const { return stored_ < begun_in_; }

  Revision Latest() const { return latest_; }
  Revision Stored() const { return stored_; }
  // The revision that gave the node its present phase.
  Revision PhaseRevision(size_t node) const { return phase_set_in_[node]; }
  void MarkStored(Revision revision) { stored_ = revision; }
  bool IsStored() const { return stored_ == latest_; }
  bool IsUrgent() const { return stored_ < urgent_; }

 private:
  static int PositionOfHold(protocol::Action before) { return 2 * static_cast<int>(before); }

  template <typename Field>
  void Change(Field& field, Field value) {
    if (field == value) return;
    field = std::move(value);
    Touch();
  }
  template <typename Field>
  void ChangeCounted(size_t node, Field NodeStatus::*field, std::type_identity_t<Field> value) {
    NodeStatus& status = status_.nodes[node];
    Tally(status, -1);
    Change(status.*field, std::move(value));
    Tally(status, +1);
  }
  void Tally(const NodeStatus& node, int change);
  bool IsAmongFirstFailures(const NodeStatus& node) const;

  JobStatus status_;
  const bool lists_all_;
  std::unordered_map<std::string_view, size_t> by_name_;  // Of the names in `status_`, which never change.
  std::array<size_t, api::kNodePhases.names.size()> by_phase_{};
  std::array<size_t, api::kReasonCodeCount> by_reason_code_{};
  std::map<int, size_t> by_position_;  // Counts of nodes. A position is even at a hold, and odd past it.
  std::map<size_t, size_t> by_stage_;
  size_t failed_after_dispatch_ = 0;
  size_t committed_ = 0;
  size_t image_detail_bytes_ = 0;

  Revision latest_ = 0;
  Revision stored_ = 0;
  Revision urgent_ = 0;
  Revision begun_in_ = 0;
  std::vector<Revision> phase_set_in_;
};

}  // namespace edgejobs::core
