#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/api/job.h"
#include "broker-bridge/api/plan_spec.h"
#include "common/base/enum_names.h"

// A NodePlan as a whole Kubernetes object, and its status.
namespace edgejobs::api {

inline constexpr std::string_view kPlanKind = "NodePlan";
// On each of a plan's jobs: the plan's name.
inline constexpr std::string_view kPlanLabel = "edgejobs.io/plan";
// On a plan: the number of the revision that its spec goes back to.
inline constexpr std::string_view kUndoAnnotation = "edgejobs.io/undo-to";

// On a job: who created it. On a plan: who last changed more of its spec than `rollout`.
inline constexpr std::string_view kAuthorAnnotation = "edgejobs.io/author";

inline constexpr size_t kRevisionsMax = 10;
inline constexpr size_t kPlanNodesListedMax = 50;

// The least epoch of a plan that is created at this time.
inline int64_t EpochAt(WallTime created) { return created.time_since_epoch().count(); }

struct PlanRef {
  std::string name;
  std::string uid;

  auto operator<=>(const PlanRef&) const = default;
};

enum class PlanPhase {
  kProgressing,
  kReady,     // Every online node matches.
  kPaused,    // It waits for a resume.
  kStopped,   // It waits for a retry or a new revision.
  kDegraded,  // It has done what it can, and some online nodes still differ.
  kRestored,  // The cluster has gone back in time. It waits for a resume.
  kInvalid,
};
inline constexpr EnumNames<PlanPhase, 7> kPlanPhases{
    {"Progressing", "Ready", "Paused", "Stopped", "Degraded", "Restored", "Invalid"}};

// Each selected node is in one of these.
enum class PlanNodeState {
  kMatching,
  kUpdating,  // A job has it, or is about to.
  kWaiting,   // Something keeps the plan from giving it to a job.
  kFailed,
  kDrifted,   // It had matched, and the plan does not put it right just now.
  kConflict,  // An older plan has its target.
  kOffline,
};
inline constexpr EnumNames<PlanNodeState, 7> kPlanNodeStates{
    {"Matching", "Updating", "Waiting", "Failed", "Drifted", "Conflict", "Offline"}};

struct PlanCounts {
  std::array<size_t, kPlanNodeStates.names.size()> by_state{};
  size_t without_inventory = 0;

  size_t& operator[](PlanNodeState state) { return by_state.at(static_cast<size_t>(state)); }
  size_t operator[](PlanNodeState state) const { return by_state.at(static_cast<size_t>(state)); }
  size_t Total() const;
  size_t Online() const { return Total() - (*this)[PlanNodeState::kOffline]; }

  bool operator==(const PlanCounts&) const = default;
};

struct DifferingNode {
  std::string name;
  PlanNodeState state = PlanNodeState::kUpdating;
  std::string reason;

  bool operator==(const DifferingNode&) const = default;
};

struct Revision {
  int64_t number = 0;
  std::string id;
  WallTime time;
  std::string content;        // As in PlanSpec.
  int64_t undo_to = 0;        // The revision that it went back to, if any.
  bool skips_stages = false;  // That one had passed them.
  bool rolled_out = false;    // It has passed its stages, and only late nodes are left.
  std::string stop_reason;    // If set, no node gets it until a retry.
  std::string sources;        // As in PlanSpec.
  // Only its sources are new, and the one before was still in its stages. A retry unsets it.
  bool interrupts = false;
  std::string author;  // Empty if the plan named none, or if only its sources have changed.

  bool IsOf(const PlanSpec& spec) const { return content == spec.content && spec.sources == sources; }
  bool operator==(const Revision&) const = default;
};

struct PlanJob {
  protocol::Kind kind = protocol::Kind::kImagePrePull;
  std::string name;

  bool operator==(const PlanJob&) const = default;
};

struct PlanStatus {
  // What the plan goes on from.
  std::string identity;  // Of the object that it was written for.
  int64_t observed_generation = 0;
  int64_t epoch = 0;                // See protocol::PlanRevision. Of two plans, the lower is the older.
  std::vector<Revision> revisions;  // Oldest first, so the last is the current one.
  int64_t retry = 0;                // The spec's, when it was last acted on.
  int64_t retries = 0;              // How often the current revision has been retried.
  std::optional<Pause> restored;    // It changes nothing until a resume.
  int64_t adopted_epoch = 0;        // That of a later plan of its name, whose revisions nodes have had.

  // What it shows.
  PlanPhase phase = PlanPhase::kProgressing;
  std::string reason;
  PlanCounts counts;
  std::vector<DifferingNode> differing;        // The first, with those in trouble before the others.
  std::vector<std::string> without_inventory;  // The first.
  std::vector<PlanJob> jobs;                   // Those of the current revision that exist, in their order.
  std::string conflict;                        // With another plan, if there is one.
  WallTime ready_changed_at;
  WallTime conflict_changed_at;

  int64_t RevisionEpoch() const { return std::max(epoch, adopted_epoch); }
  bool operator==(const PlanStatus&) const = default;
};

// A NodePlan as the API server had it at one moment.
struct PlanSnapshot {
  PlanRef ref;
  std::string resource_version;
  int64_t generation = 0;
  bool deleting = false;
  WallTime created;
  Labels labels;
  std::string annotated_identity;
  int64_t undo_to = 0;
  std::string author;
  Json spec_fields;
  Result<PlanSpec> spec;
  std::optional<PlanStatus> status;
  Result<PlanSpec> kept_claim = Invalid("none");  // For an invalid spec: see ReadClaim.

  // A status that came with a backup or a copy is not its own.
  bool HasOwnStatus() const { return status && status->identity == IdentityOf(ref); }
  // These two can be read even from a spec that is invalid.
  int64_t Resume() const { return spec_fields["rollout"]["resume"].Integer(); }
  int64_t Retry() const { return spec_fields["rollout"]["retry"].Integer(); }
};

PlanSnapshot ReadPlan(JsonView plan);
Json WritePlanStatus(const PlanStatus& status);
// The body of a PUT to the plan's status.
std::string PlanStatusUpdate(const PlanRef& plan, const std::string& resource_version,
                             const PlanStatus& status);

protocol::PlanRevision RevisionRef(const std::string& plan, const PlanStatus& status,
                                   const Revision& revision);
// "tills-3-upgrade-5f2c".
std::string PlanJobName(const protocol::PlanRevision& revision, protocol::Kind kind);
// The whole object, to create. `spec` is from PlanJobSpec.
Json NewPlanJob(const PlanRef& plan, const PlanJob& job, Labels labels, Json spec);

}  // namespace edgejobs::api
