#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/context.h"

namespace edgejobs::core {

// The jobs that name one plan, as the watch shows them, and the requests that keep them in line with it. A
// request is not repeated until the watch has had time to show its effect.
class PlanJobs {
 public:
  struct Seen {
    protocol::JobRef ref;
    protocol::PlanRevision revision;
    std::string resource_version;
    std::string settings;  // See PlanJobSpec.
    Confirmation confirmation;
    bool cancelled = false;
    bool has_ended = false;
    std::string stop_reason;  // Why it has ended for good, until a retry.
    int64_t retry = 0;        // The last that it has acted on.
    Instant seen_at;          // For the first time.
  };

  PlanJobs(Context& context, std::string plan) : context_(context), plan_(std::move(plan)) {}

  // The snapshot must name this plan.
  void OnJob(const JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job);
  bool IsEmpty() const { return jobs_.empty(); }
  const Seen* Find(const protocol::PlanRevision& revision, protocol::Kind kind) const;

  // Call it before each round of the following. Each of those gives a request, if one is needed and due.
  void BeginRound() { due_at_ = kNever; }
  // For a job that is not of the `current` revision. `latest` is the highest that the plan is known to have
  // had.
  std::optional<Effect> CancelOthers(const std::optional<protocol::PlanRevision>& current,
                                     const std::optional<protocol::PlanRevision>& latest);
  std::optional<Effect> Update(const Seen& job, Json spec);
  std::optional<Effect> Create(const api::PlanSnapshot& plan, const protocol::PlanRevision& revision,
                               protocol::Kind kind, Json spec);
  // These two need no answer.
  void Delete(const Seen& job, std::string_view reason);
  void DeleteOlderThan(const protocol::PlanRevision& oldest);

  // When a request that the last round put off is due.
  Instant DueAt() const { return due_at_; }

 private:
  bool MayAsk(const std::string& job_name, Instant not_before = {});

  Context& context_;
  const std::string plan_;
  std::map<protocol::JobRef, Seen> jobs_;
  std::map<std::string, Instant> quiet_until_;  // By the job's name.
  Instant due_at_ = kNever;
};

}  // namespace edgejobs::core
