#include "edgecore/runner/plan_records.h"

#include <algorithm>

namespace edgejobs::runner {

void PlanRecords::Record(const protocol::PlanRevision& revision) {
  const auto known = std::ranges::find(memory_.revisions, revision.plan, &protocol::PlanRevision::plan);
  const bool is_later = known == memory_.revisions.end() || revision.Rank() > known->Rank();
  if (is_later) {
    if (known != memory_.revisions.end()) memory_.revisions.erase(known);
    if (memory_.revisions.size() == protocol::kPlansPerNodeMax)
      memory_.revisions.erase(memory_.revisions.begin());
    memory_.revisions.push_back(revision);
  }
  if (is_later || save_failure_) context_.Emit(SavePlans{memory_});
}

void PlanRecords::RecordChange(const protocol::JobRef& job) {
  const std::string tag = protocol::JobTag(job.uid);
  if (std::exchange(memory_.last_change, tag) != tag) context_.Emit(SavePlans{memory_});
}

void PlanRecords::On(const PlansSaved& saved) {
  if (saved.failure && !save_failure_)
    context_.Emit(log::Line{log::Level::kError, "cannot record a plan's revision: " + *saved.failure});
  save_failure_ = saved.failure;
}

std::optional<std::string> PlanRecords::WhyOutdated(const protocol::PlanRevision& revision) const {
  const auto later = std::ranges::find_if(
      memory_.revisions, [&](const protocol::PlanRevision& known) { return known.Replaces(revision); });
  if (later == memory_.revisions.end()) return std::nullopt;
  return fmt::format("revision {} of the plan {} has taken the place of this job's on the node",
                     later->number, later->plan);
}

std::optional<std::string> PlanRecords::WhyNoChange(const protocol::PlanRevision& revision) const {
  if (auto outdated = WhyOutdated(revision)) return outdated;
  if (save_failure_)
    return "the node cannot record the plan's revision, so it changed nothing: " + *save_failure_;
  return std::nullopt;
}

}  // namespace edgejobs::runner
