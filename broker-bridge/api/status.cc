#include "broker-bridge/api/status.h"

#include <algorithm>

namespace edgejobs::api {
namespace {

struct ReasonCodeInfo {
  ReasonCode reason_code;
  std::string_view name;
  std::string_view explanation;
};

constexpr auto kReasonCodes = std::to_array<ReasonCodeInfo>({
    {ReasonCode::kNone, "", ""},
    {ReasonCode::kQueued, "Queued", "waiting for its turn"},
    {ReasonCode::kOffline, "Offline", "the node is offline; waiting for it to connect"},
    {ReasonCode::kLaterStage, "LaterStage", "waiting for its stage"},
    {ReasonCode::kLockstep, "Lockstep", "waiting for the other nodes to finish the same action"},
    {ReasonCode::kPaused, "Paused", "waiting, because the job is paused"},
    {ReasonCode::kOutsideWindow, "OutsideWindow", "waiting for the time window to open"},
    {ReasonCode::kNoTimeZone, "NoTimeZone",
     "the window follows each node's time zone, and this node has none: set its EdgeNode's spec.timeZone"},
    {ReasonCode::kGroupBusy, "GroupBusy", "waiting for another job to end on a node of its group"},
    {ReasonCode::kWaitingHealthy, "WaitingHealthy",
     "waiting for enough other nodes of its group to be healthy"},
    {ReasonCode::kWaitingSite, "WaitingSite", "waiting for another node of its site to download"},
    {ReasonCode::kOtherJob, "OtherJob", "waiting for another job to end on this node"},
    {ReasonCode::kConfirmation, "WaitingConfirmation",
     "waiting for confirmation: run kubectl edgejobs confirm, or edgejobs-edgecore confirm on the device"},
    {ReasonCode::kLocalConfirmation, "WaitingLocalConfirmation",
     "waiting for confirmation on the device: run edgejobs-edgecore confirm there"},
    {ReasonCode::kStopped, "Stopped", "not started, because the job stopped early"},
    {ReasonCode::kNotFound, "NotFound",
     "not found: no EdgeNode or Node has this name, so it is not enrolled"},
    {ReasonCode::kNotEdgeNode, "NotEdgeNode", "this Node is not an edge node, and is not enrolled"},
    {ReasonCode::kNotEnrolled, "NotEnrolled", "this edge node is not enrolled: run kubectl edgejobs enroll"},
    {ReasonCode::kRevoked, "Revoked",
     "the node was revoked, its key is not valid, or its EdgeNode was deleted"},
    {ReasonCode::kActionFailed, "ActionFailed", "an action failed on the node"},
    {ReasonCode::kRefused, "Refused", "the node could not accept the task"},
    {ReasonCode::kAgentTooOld, "AgentTooOld",
     "the node's agent is too old for this job: upgrade the agent to the bridge's version, then retry"},
    {ReasonCode::kUnsigned, "Unsigned", "an image has no signature by a key in the node's signedImages"},
    {ReasonCode::kCancelled, "Cancelled", "the task was cancelled"},
    {ReasonCode::kTimedOut, "TimedOut", "the node timed out"},
    {ReasonCode::kStayedOffline, "StayedOffline", "the node stayed offline until the wait for it timed out"},
    {ReasonCode::kJournalLost, "JournalLost",
     "the node lost its journal after the go-ahead, so it may or may not have applied the change"},
    {ReasonCode::kTooFewHealthy, "TooFewHealthy",
     "not changed, because too few other nodes of its group were healthy"},
    {ReasonCode::kDeferred, "Deferred",
     "skipped for now; the plan takes it again when it is online and differs"},
    {ReasonCode::kSuperseded, "Superseded",
     "skipped, because a newer job has selected this node for the same change"},
    {ReasonCode::kRestored, "Restored",
     "the job was restored from a backup that has no outcome for this node"},
    {ReasonCode::kStatusDamaged, "StatusDamaged",
     "the job's stored status could not be read, so the run was stopped"},
    {ReasonCode::kUnhealthy, "Unhealthy", "the node did not pass its health check after the soak"},
});

const ReasonCodeInfo& InfoOf(ReasonCode reason_code) {
  return *std::ranges::find(kReasonCodes, reason_code, &ReasonCodeInfo::reason_code);
}

}  // namespace

std::string_view NameOf(ReasonCode reason_code) { return InfoOf(reason_code).name; }
std::string_view Explain(ReasonCode reason_code) { return InfoOf(reason_code).explanation; }

bool FollowsDispatch(ReasonCode reason_code) {
  return reason_code == ReasonCode::kActionFailed || reason_code == ReasonCode::kRefused ||
         reason_code == ReasonCode::kAgentTooOld || reason_code == ReasonCode::kCancelled ||
         reason_code == ReasonCode::kTimedOut || reason_code == ReasonCode::kJournalLost ||
         reason_code == ReasonCode::kTooFewHealthy || reason_code == ReasonCode::kUnhealthy ||
         reason_code == ReasonCode::kUnsigned;
}

ReasonCode ParseReasonCode(std::string_view name) {
  const auto* found = std::ranges::find(kReasonCodes, name, &ReasonCodeInfo::name);
  return found == kReasonCodes.end() ? ReasonCode::kNone : found->reason_code;
}

}  // namespace edgejobs::api
