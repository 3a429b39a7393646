#include "broker-bridge/core/plans/revisions.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

using api::PlanSnapshot;
using api::PlanStatus;

PlanStatus StatusToGoOnFrom(const PlanSnapshot& plan, int64_t new_epoch) {
  if (plan.HasOwnStatus()) return *plan.status;
  // A copy under a new name is a new plan.
  const bool has_old_status = plan.status && api::HasNameOf(plan.ref, plan.status->identity);
  PlanStatus status = has_old_status ? *plan.status : PlanStatus{.epoch = new_epoch};
  status.identity = api::IdentityOf(plan.ref);
  status.retry = plan.Retry();
  // A resume that came with the backup is not the one that the plan waits for.
  if (has_old_status || api::IsOfEarlierNamesake(plan.ref, plan.annotated_identity))
    status.restored = Pause{"it was restored from a backup", plan.Resume()};
  return status;
}

void AddRevision(const PlanSnapshot& plan, int64_t after_number, PlanStatus& status, Context& context) {
  api::Revision revision{.number = after_number + 1,
                         .id = context.random.Id(),
                         .time = ToTheSecond(context.now.wall),
                         .content = plan.spec->content,
                         .sources = *plan.spec->sources};
  if (status.revisions.empty() || status.revisions.back().content != revision.content)
    revision.author = plan.author;
  const auto earlier = std::ranges::find(status.revisions, plan.undo_to, &api::Revision::number);
  if (earlier != status.revisions.end() && earlier->IsOf(*plan.spec)) {
    revision.undo_to = earlier->number;
    revision.skips_stages = earlier->rolled_out || earlier->skips_stages;
  }
  if (!status.revisions.empty())
    revision.interrupts =
        status.revisions.back().content == revision.content && !status.revisions.back().rolled_out;
  status.revisions.push_back(std::move(revision));
  if (status.revisions.size() > api::kRevisionsMax) status.revisions.erase(status.revisions.begin());
  status.retry = plan.Retry();
  status.retries = 0;
}

}  // namespace

const PlanStatus* SettledStatus(const PlanSnapshot& plan, const LostHistory& lost) {
  if (!plan.HasOwnStatus() || !plan.spec || !api::HasNameOf(plan.ref, plan.annotated_identity))
    return nullptr;
  const PlanStatus& status = *plan.status;
  const bool is_settled = !status.restored && !status.revisions.empty() &&
                          status.revisions.back().IsOf(*plan.spec) && lost.Contradicts(status).empty();
  return is_settled ? &status : nullptr;
}

PlanStatus Revise(const PlanSnapshot& plan, const LostHistory& lost, int64_t new_epoch, bool has_config_job,
                  Context& context) {
  PlanStatus status = StatusToGoOnFrom(plan, new_epoch);
  status.observed_generation = plan.generation;
  if (const std::string sign = lost.Contradicts(status); !sign.empty() && !status.restored)
    status.restored = Pause{"the cluster has gone back in time: " + sign, plan.Resume()};
  // After the number is lowered, as a sync from Git may do, raising it again counts.
  if (status.restored) status.restored->resume = std::min(status.restored->resume, plan.Resume());
  if (!plan.spec || !plan.spec->sources || (status.restored && status.restored->resume == plan.Resume()))
    return status;

  int64_t number = status.revisions.empty() ? 0 : status.revisions.back().number;
  // The new revision must replace whatever the nodes have had, or they would refuse it.
  const bool resumes = std::exchange(status.restored, std::nullopt).has_value();
  if (const auto highest = lost.HighestRevision(); resumes && highest) {
    if (highest->epoch > status.RevisionEpoch()) status.adopted_epoch = highest->epoch;
    number = std::max(number, highest->number);
  }
  // No node has had the old values, and a new revision would begin the earlier steps' stages again.
  if (!status.revisions.empty() && !status.revisions.back().rolled_out && !has_config_job &&
      status.revisions.back().content == plan.spec->content)
    status.revisions.back().sources = *plan.spec->sources;
  if (resumes || status.revisions.empty() || !status.revisions.back().IsOf(*plan.spec)) {
    AddRevision(plan, number, status, context);
  } else if (plan.Retry() > std::exchange(status.retry, plan.Retry())) {
    ++status.retries;
    status.revisions.back().stop_reason.clear();
    status.revisions.back().interrupts = false;
  }
  return status;
}

bool HaveSameRecord(const PlanStatus& one, const PlanStatus& other) {
  const auto record = [](const PlanStatus& status) {
    return std::tie(status.identity, status.epoch, status.adopted_epoch, status.revisions, status.retry,
                    status.retries, status.restored);
  };
  return record(one) == record(other);
}

}  // namespace edgejobs::core
