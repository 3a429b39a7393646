#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/jobs/job.h"
#include "broker-bridge/core/plans/lost_history.h"
#include "broker-bridge/core/plans/node_review.h"
#include "broker-bridge/core/plans/plan_jobs.h"
#include "broker-bridge/core/plans/plan_report.h"
#include "broker-bridge/core/plans/revisions.h"

namespace edgejobs::core {

// One NodePlan, and the jobs that name it, which may outlast it.
//
// Each step of a revision has one job, and the plan gives that job a run whenever online nodes differ. So the
// job's status is the plan's memory of each node, and its stop is the plan's. The plan acts only on what the
// watch shows, with one request at a time, and on no decision of its own until the watch has shown that
// stored.
class Plan {
 public:
  // Gives the job if it is in memory.
  using FindJob = std::function<Job*(const protocol::JobRef&)>;
  // What all plans share.
  struct Surroundings {
    Context& context;
    Nodes& nodes;
    FindJob find_job;
    int64_t highest_epoch = 0;
    Instant interrupted_at;
  };

  Plan(Surroundings& surroundings, std::string name);
  Plan(const Plan&) = delete;

  void OnSeen(api::PlanSnapshot snapshot);
  void OnDeleted(const std::string& uid);
  void OnJob(const JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job);
  void OnWritten(const Result<>& written);
  // The bridge has lost or regained the API server or the broker. Either may have gone back in time
  // meanwhile.
  void Interrupt();

  // Call it before the jobs advance.
  void Advance();
  Instant NextWake() const;
  // Whether nothing is left of it.
  bool IsGone() const { return !snapshot_ && jobs_.IsEmpty() && !request_; }

 private:
  struct JobSigns {
    bool awaits_nodes = false;
    bool has_ended = false;
    bool has_empty_stage = false;
    bool operator==(const JobSigns&) const = default;
  };
  // The news that calls for another review. A job that awaits nodes or has ended cannot wait for it.
  struct Signs {
    std::vector<JobSigns> of_jobs;
    bool is_settled = false;
    uint64_t other_changes = 0;
  };
  struct Request {
    std::optional<std::string> over_version;  // Set for a write of the plan itself.
    std::vector<RecordEvent> events;
  };
  // What one review has found for one step.
  struct Step {
    protocol::Kind kind;
    const PlanJobs::Seen* seen = nullptr;
    Job* job = nullptr;
    const StatusTracker* tracker = nullptr;
    Json spec;
    std::vector<NodeStatus> nodes;  // That its job should take now.
    bool is_held_back = false;
    std::optional<bool> skips_stage;  // The answer to a run that asks.

    bool HasRun() const { return tracker != nullptr && tracker->Status().run > 0; }
  };

  const api::PlanStatus* Settled() const;
  std::optional<protocol::PlanRevision> StoredRevision() const;
  Job* JobOf(const PlanJobs::Seen* seen) const;
  Signs ReadSigns() const;
  Duration ReviewGap() const;
  Duration InventoryWait() const;
  void OpenGate();
  void ReadSources();
  void Claim();
  const std::vector<std::string>& Selected();

  void Review();
  void ReviewNodes(api::PlanStatus& status);
  std::vector<Step> StepsOf(const api::PlanStatus& status) const;
  std::vector<NodeReview::StepJob> JobsToReview(const std::vector<Step>& steps,
                                                const api::PlanStatus& status) const;
  void Survey(const NodeReview& review);
  void RecordOutcome(const std::vector<Step>& steps, const NodeReview& review, api::Revision& revision,
                     int64_t retries);
  std::string HoldBackNodes(std::vector<Step>& steps, const NodeReview& review, api::Revision& revision);
  std::optional<Effect> SteerJobs(std::vector<Step>& steps, const api::PlanStatus& status);
  void GiveNodes(Step& step);
  bool WaitsForInventories(const NodeReview& review);

  void WriteStatus(const api::PlanStatus& status);
  void Send(Effect effect, Request request = {});
  void ReviewBy(Instant time) { review_at_ = std::min(review_at_, time); }

  Surroundings& surroundings_;
  Context& context_;
  Nodes& nodes_;
  const std::string name_;
  std::optional<api::PlanSnapshot> snapshot_;
  std::optional<protocol::PlanRevision> latest_revision_;  // It outlasts a deletion.
  int64_t new_epoch_ = 0;
  int64_t epoch_ = 0;
  // What the spec's `sources` was made from: its content, and the objects.
  std::tuple<std::string, uint64_t> sources_as_of_;
  Result<std::string> sources_;
  LostHistory lost_;  // As of the last review.
  PlanJobs jobs_;

  std::vector<std::string> selected_;
  std::optional<uint64_t> selected_as_of_;

  // No job acts until the nodes have had their chance to report a revision that the plan has lost.
  bool has_heard_nodes_ = false;
  std::optional<Instant> pinged_at_;
  Instant revision_seen_at_;

  std::optional<Request> request_;
  Instant quiet_until_;  // For the watch to show a write, or after a failure.
  int failures_ = 0;
  std::string failure_;  // Of the last request for a job.
  Signs signs_;
  Instant review_at_;
  Instant unhurried_review_at_;
};

}  // namespace edgejobs::core
