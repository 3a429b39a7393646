#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/run/dispatcher.h"
#include "broker-bridge/core/run/gates.h"
#include "broker-bridge/core/run/group_health.h"
#include "broker-bridge/core/run/offline_nodes.h"
#include "broker-bridge/core/run/slots.h"

namespace edgejobs::core {

// What keeps a run from acting, through no fault of its nodes.
enum class BlockedReason {
  kBrokerDown,
  kWritesFailing,
  kSecretUnread,
  kSourcesUnread,
  kDigestsUnknown,
  kPlanWaits
};

// One run of a job, and the only owner of its status. Its helpers read the status and return decisions, which
// it applies. It starts from any status, new or stored, and works the same from either.
class Run {
 public:
  // `policy` is the job's, and may change between calls if OnEdit follows.
  Run(Context& context, Nodes& nodes, const Policy& policy, const protocol::JobRef& job, JobStatus status);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  const StatusTracker& Tracker() const { return tracker_; }
  // Whether the node is in progress, or waits at a hold.
  bool HasTask(const std::string& name) const;
  // Whether it has its task, or is yet to be told to drop it.
  bool LooksAfterTask(const std::string& name) const;

  // These two are false if the message told nothing new.
  bool OnResult(const std::string& name, const protocol::TaskResult& result);
  bool OnHealthReport(const std::string& name, const protocol::HealthReport& report);
  // The node's count of bytes pulled, for any job.
  void OnBytesPulled(const std::string& name, int64_t bytes);

  // How a node's download may go on, but for its rate and its peer.
  struct DownloadTerms {
    protocol::DownloadGrant grant;
    Sites::Source source;
    int64_t limit = protocol::kNoLimit;
    std::string site_label;  // Of the nodes that share the limit.
  };
  // Nothing unless the node is in progress. `heard_at` is when the request came.
  std::optional<DownloadTerms> TermsFor(const std::string& name, const protocol::DownloadRequest& request,
                                        Instant heard_at);
  // The bridge makes the node's download wait, so it is not silent before `until`.
  void OnDownloadWaits(const std::string& name, Instant until);
  void OnFailedToShare(const std::string& name) { sites_.OnFailedToShare(*tracker_.Find(name)); }

  // The node connected, went offline or was revoked; or else only its labels may have changed.
  void OnNodeChanged(const std::string& name, bool connection_changed);
  void OnEdit();
  void OnStored(StatusTracker::Revision revision);

  // Reconciles every node: timers restart in full, and tasks in flight are sent again.
  void Resync();
  void ResendTasks();
  // The job is gone, so its nodes are told to drop their tasks.
  void Dismiss() { dispatcher_.Dismiss(); }
  // Another run takes this one's place.
  void HandOver() { dispatcher_.HandOver(); }

  // What the job has decided.

  // No stored status has this run yet.
  void MarkNew() { tracker_.MarkNew(); }
  // Asks for a write at once, though nothing has changed.
  void Rewrite() { tracker_.FlushNow(); }
  void Stamp(std::string write_id, std::string identity) {
    tracker_.Stamp(std::move(write_id), std::move(identity));
  }
  // Records that an edit has had its effect. `unapplied_edit` says why the run does not follow it, if so.
  void AcknowledgeEdit(int64_t generation, int64_t retry, std::string unapplied_edit);
  void SetUnappliedEdit(std::string reason) { tracker_.Set(&JobStatus::unapplied_edit, std::move(reason)); }
  // While a new run waits for this one's nodes in progress, nothing more starts.
  void SetDraining(bool draining) { gates_.SetDraining(draining); }
  // One for each image that the task names.
  void SetDigests(const std::vector<std::string>& digests);
  // What newer jobs have taken over. An error stops the job for good, even if the run has ended.
  void SetSuperseded(Result<Superseded> superseded);
  // 0.1.0 stored no keys. Each success without one gets its node's present key, so that a replacement shows.
  void AssumeCurrentKeys();
  // Nothing more starts, and the run fails once the nodes in progress have ended.
  void StopEarly(std::string reason) { tracker_.Set(&JobStatus::stop_reason, std::move(reason)); }
  // The stage at which a plan's run waits, since it has none of the run's nodes.
  std::optional<size_t> EmptyStage() const;
  // The run goes on to the next stage, or else leaves its nodes for a later run.
  void LeaveEmptyStage(bool skip);
  // Whether its nodes only wait, so that a run with more nodes could take its place at little cost.
  bool CanMakeWay() const;

  // Whether the run goes on, and has a node that is still to get its task.
  bool HasNodesToDispatch() const;

  // Applies the rules. While the run is blocked, no timer expires and nothing is dispatched or sent.
  void Advance(std::optional<BlockedReason> blocked);
  // Only meaningful while the run is not blocked.
  Instant NextWake() const;
  bool IsOver() const { return tracker_.IsFinished() && tracker_.IsStored() && dispatcher_.IsIdle(); }

 private:
  // The latest that a node has said from its hold.
  struct ReportedHold {
    protocol::Hold hold;
    std::string attempt;
  };

  std::vector<std::string> UnmetBy(const NodeStatus& node, const protocol::TaskResult& result) const;
  bool TakeFinal(size_t node, const protocol::TaskResult& result);
  bool TakeProgress(size_t node, const protocol::Progress& progress);
  bool TakeHold(size_t node, const protocol::TaskResult& result, const protocol::Hold& hold);
  void DelayTimeout(size_t node, Instant from);
  void StartTimeout(size_t node);
  void RestartTimeout(size_t node);

  void Reconcile(size_t node);
  std::optional<Gates::Answer> WhySkip(const NodeStatus& node) const;
  void Skip(size_t node, ReasonCode reason_code, std::string reason = {});
  void ReconcileAllIfNeeded();
  void FollowDownload(size_t node);
  Gates::Answer AskGates(size_t node);
  void End(size_t node, NodePhase phase, ReasonCode reason_code, std::string reason = {});
  void GiveGoAhead(size_t node, const ReportedHold& reported);

  void ApplyRules(bool blocked);
  void Cancel();
  bool IsDownloadSuspended(const NodeStatus& node) const;
  void ExpireTimeouts();
  void FollowGroupHealth();
  void EndPauseIfAsked();
  void Apply(const Halt& halt);
  bool FillStage();
  void Dispatch();
  bool MayTakeSlot(size_t node);
  bool GiveUpOnOfflineNodes();
  bool AdvanceStage(bool blocked);
  void Apply(const Stages::Step& step);
  void FinishIfDone();
  Wait Waiting(std::optional<BlockedReason> blocked);

  StatusTracker tracker_;
  const RunView view_;
  Dispatcher dispatcher_;
  Stages stages_;
  Sites sites_;
  Gates gates_;
  GroupHealth group_health_;
  OfflineNodes offline_nodes_;
  Slots slots_;

  Schedule<size_t> silent_since_;  // Each node that has a slot, once the broker has its task or go-ahead.
  std::vector<int64_t> bytes_pulled_;
  std::map<size_t, ReportedHold> reported_holds_;
};

}  // namespace edgejobs::core
