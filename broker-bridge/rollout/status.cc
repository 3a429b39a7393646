#include "broker-bridge/rollout/status.h"

#include <algorithm>

namespace edgejobs::rollout {
namespace {

struct CauseInfo {
  Cause cause;
  std::string_view name;
  std::string_view explanation;
};

constexpr auto kCauses = std::to_array<CauseInfo>({
    {Cause::kNone, "", ""},
    {Cause::kQueued, "Queued", "waiting for its turn"},
    {Cause::kOffline, "Offline", "the node is offline; waiting for it to connect"},
    {Cause::kLaterStage, "LaterStage", "waiting for its stage"},
    {Cause::kLockstep, "Lockstep", "waiting for the other nodes to finish the same action"},
    {Cause::kPaused, "Paused", "waiting, because the job is paused"},
    {Cause::kOutsideWindow, "OutsideWindow", "waiting for the time window to open"},
    {Cause::kOtherJob, "OtherJob", "waiting for another job to end on this node"},
    {Cause::kConfirmation, "WaitingConfirmation",
     "waiting for confirmation: run kubectl edgejobs confirm, or edgejobs-edgecore confirm on the device"},
    {Cause::kLocalConfirmation, "WaitingLocalConfirmation",
     "waiting for confirmation on the device: run edgejobs-edgecore confirm there"},
    {Cause::kStopped, "Stopped", "not started, because the job stopped early"},
    {Cause::kNotFound, "NotFound", "not found: no EdgeNode or Node has this name, so it is not enrolled"},
    {Cause::kNotEdgeNode, "NotEdgeNode", "this Node is not an edge node, and is not enrolled"},
    {Cause::kNotEnrolled, "NotEnrolled", "this edge node is not enrolled: run kubectl edgejobs enroll"},
    {Cause::kRevoked, "Revoked",
     "the node was revoked: its key was revoked or is not valid, or its EdgeNode was deleted"},
    {Cause::kActionFailed, "ActionFailed", "an action failed on the node"},
    {Cause::kRefused, "Refused", "the node could not take the task"},
    {Cause::kAgentTooOld, "AgentTooOld",
     "the node's agent is too old for this job: upgrade the agent to the bridge's version, then retry"},
    {Cause::kCancelled, "Cancelled", "the task was cancelled"},
    {Cause::kTimedOut, "TimedOut", "the node timed out"},
    {Cause::kStayedOffline, "StayedOffline", "the node stayed offline until the wait for it timed out"},
    {Cause::kJournalLost, "JournalLost",
     "the node lost its journal after its release, so it may or may not have applied the change"},
    {Cause::kSuperseded, "Superseded",
     "skipped, because a newer job has selected this node for the same change"},
    {Cause::kRestored, "Restored", "the job was restored from a backup that has no outcome for this node"},
    {Cause::kStatusDamaged, "StatusDamaged",
     "the job's stored status could not be read, so the run was stopped"},
    {Cause::kUnhealthy, "Unhealthy", "the node did not pass its health check after the soak"},
});

const CauseInfo& InfoOf(Cause cause) { return *std::ranges::find(kCauses, cause, &CauseInfo::cause); }

}  // namespace

std::string_view NameOf(Cause cause) { return InfoOf(cause).name; }
std::string_view Explain(Cause cause) { return InfoOf(cause).explanation; }

bool FollowsDispatch(Cause cause) {
  return cause == Cause::kActionFailed || cause == Cause::kRefused || cause == Cause::kAgentTooOld ||
         cause == Cause::kCancelled || cause == Cause::kTimedOut || cause == Cause::kJournalLost ||
         cause == Cause::kUnhealthy;
}

Cause ParseCause(std::string_view name) {
  const auto* found = std::ranges::find(kCauses, name, &CauseInfo::name);
  return found == kCauses.end() ? Cause::kNone : found->cause;
}

}  // namespace edgejobs::rollout
