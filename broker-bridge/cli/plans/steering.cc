#include "broker-bridge/cli/plans/steering.h"

#include <algorithm>

#include "broker-bridge/cli/jobs/config_flags.h"
#include "broker-bridge/cli/views/plan_view.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {
namespace {

Json WithRollout(Json spec, Json rollout) {
  return spec.Erase("rollout").SetIfAny("rollout", std::move(rollout));
}

Json RolloutOf(const api::PlanSnapshot& plan) { return plan.spec_fields["rollout"]; }

// The pauses that the bridge began: the plan's own after a restore, and those of its jobs.
Result<std::vector<api::Pause>> PausesOf(const api::PlanSnapshot& plan, kube::BlockingClient& client) {
  std::vector<api::Pause> pauses;
  if (!plan.status) return pauses;
  if (plan.status->restored) pauses.push_back(*plan.status->restored);
  for (const api::PlanJob& job : plan.status->jobs) {
    const auto object = client.Send(kube::Get(kube::JobsOf(job.kind), job.name));
    if (IsNotFound(object)) continue;
    if (!object) return object.error().In("cannot read its job " + job.name);
    const auto status = api::ReadJob(job.kind, *object).status;
    if (status && status->pause) pauses.push_back(*status->pause);
  }
  return pauses;
}

// No revision keeps what its Secrets and ConfigMaps held.
bool IsOnlyOfOtherSources(const api::PlanSnapshot& plan, const api::Revision& revision) {
  return plan.spec && revision.content == plan.spec->content &&
         revision.sources != plan.status->revisions.back().sources;
}

Result<api::Revision> RevisionToRestore(const api::PlanSnapshot& plan, int64_t number) {
  if (!plan.status) return Invalid("it has no revisions yet; is the bridge running?");
  if (plan.status->revisions.empty()) return Invalid("it has no revisions: {}", plan.status->reason);
  const std::vector<api::Revision>& revisions = plan.status->revisions;
  if (number > 0) {
    const auto found = std::ranges::find(revisions, number, &api::Revision::number);
    if (found != revisions.end()) return *found;
    return Invalid("it has no revision {}; it keeps those from {} to {}", number, revisions.front().number,
                   revisions.back().number);
  }
  if (const auto last = revisions.rbegin(); revisions.size() > 1 && IsOnlyOfOtherSources(plan, last[1]))
    return Invalid(
        "its last revision came from a change of a Secret or a ConfigMap: put that back, or give "
        "--to-revision");
  // The spec is compared, and not the last revision, since an edit may be invalid or not yet seen.
  const api::Revision* best = nullptr;
  for (const api::Revision& revision : revisions) {
    if (plan.spec && revision.content == plan.spec->content) continue;
    if (best == nullptr || revision.rolled_out || !best->rolled_out) best = &revision;
  }
  if (best == nullptr)
    return Invalid("it has no earlier revision with other content, so there is nothing to undo");
  return *best;
}

// A revision keeps the host of a registry, but not its token.
Result<Json> WithRegistryToken(Json content, JsonView spec) {
  const JsonView wanted = content["imageDigestGatter"]["registryAPI"];
  const JsonView present = spec["imageDigestGatter"]["registryAPI"];
  if (!wanted.Exists()) return content;
  if (present["host"].String() != wanted["host"].String()) {
    return Invalid(
        "it asks {} for a digest, and neither the history nor the present spec has that registry's token; "
        "apply "
        "that revision's manifest instead",
        wanted["host"].String());
  }
  return content.Set("imageDigestGatter", Json(content["imageDigestGatter"]).Set("registryAPI", present));
}

}  // namespace

Result<PlanEdit> PausePlan(const api::PlanSnapshot& plan, kube::BlockingClient& /*client*/) {
  return PlanEdit{WithRollout(plan.spec_fields, RolloutOf(plan).Set("paused", true)), "paused"};
}

Result<PlanEdit> ResumePlan(const api::PlanSnapshot& plan, kube::BlockingClient& client) {
  const auto pauses = PausesOf(plan, client);
  if (!pauses) return Forward(pauses);
  Json rollout = RolloutOf(plan);
  if (!rollout["paused"].Bool() && pauses->empty()) {
    const bool is_stopped = plan.status && plan.status->phase == api::PlanPhase::kStopped;
    return Invalid("it is not paused{}", is_stopped ? ", but stopped: use `retry` or `undo`" : "");
  }
  int64_t resume = plan.Resume();
  for (const api::Pause& pause : *pauses) resume = std::max(resume, pause.resume + 1);
  return PlanEdit{WithRollout(plan.spec_fields, rollout.Erase("paused").SetIfAny("resume", resume)),
                  "resumed"};
}

Result<PlanEdit> RetryPlan(const api::PlanSnapshot& plan, kube::BlockingClient& /*client*/) {
  if (!plan.spec) return plan.spec.error().In("it cannot run until its spec is fixed");
  if (plan.status && plan.status->restored) return Invalid("{}", plan.status->reason);
  const int64_t retry = std::max(plan.Retry(), plan.status ? plan.status->retry : 0) + 1;
  return PlanEdit{WithRollout(plan.spec_fields, RolloutOf(plan).Set("retry", retry)), "retried"};
}

std::vector<std::string> KeysLeftBehind(JsonView before, JsonView after) {
  std::vector<std::string> keys;
  std::ranges::set_difference(ConfigPartsOf(before), ConfigPartsOf(after), std::back_inserter(keys));
  return keys;
}

Result<PlanEdit> UndoPlan(const api::PlanSnapshot& plan, int64_t number) {
  const auto revision = RevisionToRestore(plan, number);
  if (!revision) return Forward(revision);
  if (IsOnlyOfOtherSources(plan, *revision))
    return Invalid("revision {} differs only in what a Secret or a ConfigMap held: put that back",
                   revision->number);
  if (plan.spec && revision->content == plan.spec->content) return PlanEdit{plan.spec_fields};
  const std::string context = fmt::format("cannot go back to revision {}", revision->number);
  const auto content = WithRegistryToken(ContentOf(*revision), plan.spec_fields);
  if (!content) return content.error().In(context);

  Json spec = WithRollout(plan.spec_fields, RolloutOf(plan).Erase("paused"));
  for (const std::string_view field : api::kPlanContentFields)
    spec.Erase(field).SetIfAny(field, (*content)[field]);
  if (const auto read = api::ReadPlanSpec(spec); !read) return read.error().In(context);
  return PlanEdit{spec, fmt::format("goes back to revision {}", revision->number), revision->number};
}

}  // namespace edgejobs::cli
