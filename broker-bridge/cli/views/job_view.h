#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// What `status` and `watch` know about a job, whichever form its status has. Its texts come from the cluster
// and from devices as they are, so whoever shows them makes them printable.
namespace edgejobs::cli {

enum class Standing { kSucceeded, kFailed, kRunning, kWaiting, kSkipped };
inline constexpr EnumNames<Standing, 5> kStandings{{"succeeded", "failed", "running", "waiting", "skipped"}};

// A pending job has no run on its latest spec yet, whatever an earlier run's verdict was.
enum class ViewPhase { kPending, kInProgress, kCompleted, kFailure };
inline constexpr EnumNames<ViewPhase, 4> kViewPhases{{"Pending", "InProgress", "Completed", "Failure"}};

struct NodeView {
  api::NodeStatus status;  // Its reason is filled in wherever it has a cause.
  Standing standing = Standing::kWaiting;
  bool detailed = true;  // False where a grouped status keeps only its phase, reason code and stage.
  int64_t bytes = 0;
  int64_t total_bytes = 0;

  // For a running node with detail.
  std::optional<protocol::Action> action;
  int percent = 0;
  std::optional<WallTime> unchanged_since;  // Only CarryOver sets it.
};

// Nodes that failed, or wait, for what is the same reason to an operator.
struct ReasonGroup {
  api::ReasonCode reason_code = api::ReasonCode::kNone;
  std::string reason;         // As the first node has it.
  bool varies = false;        // Others have another name, address or figure in it.
  std::vector<size_t> nodes;  // Places in JobView::nodes.
};

struct JobView {
  size_t Count(Standing standing) const { return counts.at(static_cast<size_t>(standing)); }
  bool HasVerdict() const { return phase == ViewPhase::kCompleted || phase == ViewPhase::kFailure; }
  // Whether a bridge should have answered by now. An edit may have to wait for the running nodes.
  bool AwaitsBridge() const { return phase == ViewPhase::kPending || (!up_to_date && running.empty()); }

  protocol::JobRef job;
  WallTime created;
  ViewPhase phase = ViewPhase::kPending;
  bool up_to_date = false;  // The status answers the latest spec.
  bool grouped = false;
  bool restored = false;  // It came from a backup, and waits for a retry.
  int64_t run = 0;
  size_t stage = 0;  // Both are zero in a job without stages.
  size_t stages = 0;
  std::string work;    // What the nodes must do, in words.
  std::string reason;  // Why it failed, or what it waits for besides its running nodes.
  std::optional<WallTime> waiting_until;
  std::optional<WallTime> start_time;
  std::optional<WallTime> completion_time;
  std::vector<std::string> notes;
  int64_t bytes = 0;

  std::vector<NodeView> nodes;  // By name, with edge-2 before edge-10.
  std::array<size_t, kStandings.names.size()> counts{};
  // Each has what most needs a look first.
  std::vector<size_t> running;
  std::vector<ReasonGroup> failures;
  std::vector<ReasonGroup> waits;
  std::vector<ReasonGroup> skips;
};

JobView ViewOf(protocol::Kind kind, JsonView job);

// Null if the job has no such node.
const NodeView* FindNode(const JobView& view, std::string_view name);

// Notes since when each running node has reported nothing new, which no status says.
void CarryOver(const JobView& earlier, WallTime now, JobView& view);

}  // namespace edgejobs::cli
