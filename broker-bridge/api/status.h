#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/api/spec.h"
#include "common/base/enum_names.h"
#include "common/protocol/messages.h"

namespace edgejobs::api {

enum class JobPhase { kInProgress, kCompleted, kFailure };
inline constexpr EnumNames<JobPhase, 3> kJobPhases{{"InProgress", "Completed", "Failure"}};

// A node holds a slot exactly while it is in progress. One that waits at a hold is pending.
enum class NodePhase { kPending, kInProgress, kSuccessful, kFailure, kUnknown, kSkipped };
inline constexpr EnumNames<NodePhase, 6> kNodePhases{
    {"Pending", "InProgress", "Successful", "Failure", "Unknown", "Skipped"}};

// Why a node has no outcome, or not a good one. Unlike a reason's text, it survives in a grouped status.
enum class ReasonCode {
  kNone,
  kQueued,
  kOffline,
  kLaterStage,
  kLockstep,
  kPaused,
  kOutsideWindow,
  kNoTimeZone,
  kOtherJob,
  kGroupBusy,
  kWaitingHealthy,
  kWaitingSite,
  kConfirmation,
  kLocalConfirmation,
  kStopped,
  kNotFound,
  kNotEdgeNode,
  kNotEnrolled,
  kRevoked,
  kActionFailed,
  kRefused,
  kAgentTooOld,
  kUnsigned,
  kCancelled,
  kTimedOut,
  kStayedOffline,
  kJournalLost,
  kTooFewHealthy,
  kSuperseded,
  kDeferred,
  kRestored,
  kStatusDamaged,
  kUnhealthy,
};
inline constexpr size_t kReasonCodeCount = static_cast<size_t>(ReasonCode::kUnhealthy) + 1;

// The code as `reasonCode` spells it.
std::string_view NameOf(ReasonCode reason_code);
ReasonCode ParseReasonCode(std::string_view name);
// The reason to show for a node that has no text of its own.
std::string_view Explain(ReasonCode reason_code);
// Whether the node got the task, and then failed or fell silent.
bool FollowsDispatch(ReasonCode reason_code);

inline constexpr size_t kKeyTagBytes = 4;
inline constexpr size_t kNameHashBytes = 10;

// How often a plan's job has run again on a node that had drifted.
struct Repairs {
  int64_t count = 0;
  WallTime latest;  // Zero once it no longer matters, so that nodes can share a group again.

  auto operator<=>(const Repairs&) const = default;
};

inline constexpr int64_t kRepairsMax = 3;
inline constexpr Duration kRepairGap = 1h;

// A time in the future comes from a clock that was wrong, and must not keep a node waiting for years.
inline bool IsRecent(const Repairs& repairs, WallTime now) {
  return repairs.latest != WallTime() && std::chrono::abs(now - repairs.latest) < kRepairGap;
}

struct NodeStatus {
  std::string name;
  NodePhase phase = NodePhase::kPending;
  ReasonCode reason_code = ReasonCode::kNone;
  size_t stage = 0;  // From 1. Zero for a node that no stage has taken.
  // The last hold that it reached. While it is in progress and has an attempt, it has the go-ahead there.
  std::optional<protocol::HoldPoint> hold;
  // The journal entry that got the go-ahead, or the start of it. No other counts from then on.
  std::string attempt;

  // The detail. A run resumes without it.
  std::string reason;
  protocol::Progress progress;

  std::string key;  // The KeyTag of the device that succeeded, if known. In a plan's job, of any that began.
  Repairs repairs;

  bool HasEnded() const { return phase != NodePhase::kPending && phase != NodePhase::kInProgress; }
  bool HasTask() const {
    return phase == NodePhase::kInProgress || (hold && !HasEnded() && reason_code != ReasonCode::kStopped);
  }
  // Whether it has gone so far that no stage can take it or give it up.
  bool IsCommitted() const { return phase != NodePhase::kPending || !attempt.empty(); }
  // A node that fails its health check after a soak stays Successful, since that is what it reported.
  bool CountsAsSucceeded() const {
    return phase == NodePhase::kSuccessful && reason_code != ReasonCode::kUnhealthy;
  }
  bool CountsAsFailed() const { return HasEnded() && !CountsAsSucceeded() && phase != NodePhase::kSkipped; }
  bool operator==(const NodeStatus&) const = default;
};

struct StageProgress {
  size_t number = 0;  // From 1, and past the listed stages for the rest. Zero in a job without stages.
  std::optional<WallTime> soak_start;
  bool checked = false;  // The health checks after the soak are over.

  bool operator==(const StageProgress&) const = default;
};

// A pause that the bridge began.
struct Pause {
  std::string reason;
  int64_t resume = 0;  // It lasts until the spec's is higher.
  bool ends_stage = false;

  bool operator==(const Pause&) const = default;
};

// What newer jobs have taken over from a continuous one: sets of fields, each with the NameHash of the nodes
// that lose exactly those.
using Superseded = std::map<std::set<std::string>, std::set<std::string>>;

// A NodeSet, as a status refers to it.
struct NodeSetRef {
  std::string name;
  size_t nodes = 0;

  bool operator==(const NodeSetRef&) const = default;
};

// All that the bridge stores about a job.
struct JobStatus {
  JobPhase phase = JobPhase::kInProgress;
  std::string reason;  // Why it failed, or what it waits for. Empty if that is only its nodes in progress.
  int64_t run = 0;     // Zero for a job that was refused.
  int64_t observed_generation = 0;
  std::string write_id;  // Unique to each write, so that a bridge can tell its own from another's.
  WallTime start_time;
  std::optional<WallTime> completion_time;
  std::string stop_reason;  // Once set, the run dispatches nothing more and fails.
  Work work;
  std::vector<NodeStatus> nodes;
  std::vector<NodeSetRef>
      node_sets;  // If any, they hold the names of `nodes` in order, and the rest is packed.

  int64_t retry = 0;  // The spec's, when it was last acted on.
  StageProgress stage;
  std::optional<Pause> pause;
  size_t forgiven_failures = 0;  // Those known at the last resume. Only a further one pauses again.
  std::optional<WallTime> waiting_until;
  std::string unapplied_edit;     // Why the run does not follow the latest spec.
  int64_t ended_nodes_bytes = 0;  // Downloaded by the nodes that have ended.
  int64_t lock_ticket = 0;        // Stored as `turn`. Of two exclusive runs, the lower gets a node first.

  std::string identity;   // Of the object that it was written for. Empty in a status of 0.1.0.
  std::string run_id;     // See protocol::RunWithId.
  bool restored = false;  // The job came from a backup, and waits for a retry.
  int64_t order = 0;  // Says which job supersedes which: the higher is newer. It outlasts runs and restores.
  Superseded superseded;
  bool cancelled = false;                 // The run was stopped by `spec.rollout.cancelled`.
  protocol::Traffic ended_nodes_traffic;  // Without a note.
  std::vector<std::string> new_keys;      // Those that any node has added to its config.

  bool operator==(const JobStatus&) const = default;
};

}  // namespace edgejobs::api
