#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/api/node_set.h"
#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// What `status` and `watch` know about a job, whichever form its status has. Its texts come unfiltered from
// the cluster and from devices, so whoever shows them must make them printable.
namespace edgejobs::cli {

enum class NodeState { kSucceeded, kFailed, kRunning, kWaiting, kSkipped };
inline constexpr EnumNames<NodeState, 5> kNodeStates{
    {"succeeded", "failed", "running", "waiting", "skipped"}};

// A pending job has no run on its latest spec yet, however an earlier run ended.
enum class ViewPhase { kPending, kInProgress, kCompleted, kFailure };
inline constexpr EnumNames<ViewPhase, 4> kViewPhases{{"Pending", "InProgress", "Completed", "Failure"}};

struct NodeView {
  api::NodeStatus status;  // Its reason is filled in if it has a reason code.
  NodeState state = NodeState::kWaiting;
  bool detailed = true;         // False where a grouped status keeps only its phase, reason code and stage.
  bool has_own_reason = false;  // False if its reason only explains its reason code.
  int64_t bytes = 0;
  int64_t total_bytes = 0;

  // For a running node with detail.
  std::optional<protocol::Action> action;
  int percent = 0;
  std::optional<WallTime> unchanged_since;  // Only TrackUnchangedNodes sets it.
};

// Nodes that failed, or wait, for essentially the same reason.
struct ReasonGroup {
  api::ReasonCode reason_code = api::ReasonCode::kNone;
  std::string reason;         // As the first node has it.
  bool varies = false;        // Others have another name, address or figure in it.
  std::vector<size_t> nodes;  // Indexes into JobView::nodes.
};

struct JobView {
  size_t Count(NodeState state) const { return counts.at(static_cast<size_t>(state)); }
  bool HasEnded() const { return phase == ViewPhase::kCompleted || phase == ViewPhase::kFailure; }
  // Whether a bridge should have answered by now. An edit may have to wait for the running nodes.
  bool AwaitsBridge() const { return phase == ViewPhase::kPending || (!up_to_date && running.empty()); }

  protocol::JobRef job;
  WallTime created;
  ViewPhase phase = ViewPhase::kPending;
  bool up_to_date = false;  // The status reflects the latest spec.
  bool grouped = false;     // Or packed.
  bool restored = false;    // It came from a backup, and waits for a retry.
  bool cancelled = false;
  std::string plan;  // That made the job, if one did.
  int64_t run = 0;
  size_t stage = 0;  // Both are zero in a job without stages.
  size_t stages = 0;
  std::string work;    // What the nodes must do, in words.
  std::string reason;  // Why it failed, or what it waits for besides its running nodes.
  std::optional<WallTime> waiting_until;
  std::optional<WallTime> start_time;
  std::optional<WallTime> completion_time;
  std::vector<std::string> notes;
  std::string damage;  // Set if some of its nodes cannot be read.
  int64_t bytes = 0;
  protocol::Traffic traffic;

  std::vector<NodeView> nodes;  // By name, with edge-2 before edge-10.
  std::array<size_t, kNodeStates.names.size()> counts{};
  // In each of these, what most needs attention comes first.
  std::vector<size_t> running;
  std::vector<ReasonGroup> failures;
  std::vector<ReasonGroup> waits;
  std::vector<ReasonGroup> skips;
};

// The order in which people count: edge-2 comes before edge-10.
bool NaturalLess(std::string_view left, std::string_view right);

// `sets` are those that its status refers to.
JobView ViewOf(protocol::Kind kind, JsonView job, api::NodeSetContents sets = {});

// Null if the job has no such node.
const NodeView* FindNode(const JobView& view, std::string_view name);

// Sets each running node's `unchanged_since` by comparing two views, since the status does not record it.
void TrackUnchangedNodes(const JobView& earlier, WallTime now, JobView& view);

}  // namespace edgejobs::cli
