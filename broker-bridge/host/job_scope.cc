#include "broker-bridge/host/job_scope.h"

#include "broker-bridge/api/selector.h"
#include "common/base/invariant.h"

namespace edgejobs::bridge {

JobScope::JobScope(std::string_view selector) {
  if (selector.empty()) return;
  auto parsed = api::ParseSelector(selector);
  Invariant(parsed.has_value(), "the job selector was checked with the other settings");
  selector_ = *std::move(parsed);
}

void JobScope::OnJob(const protocol::JobRef& job) {
  if (IsLimited() && !stays_.contains(job)) stays_[job] = ++last_stay_;
}

JobScope::Stay JobScope::StayOf(const protocol::JobRef& job) const {
  if (!IsLimited()) return 1;
  const auto found = stays_.find(job);
  return found == stays_.end() ? 0 : found->second;
}

Result<> JobScope::Admit(const protocol::JobRef& job, Stay stay, JsonView metadata) const {
  // A namesake's labels say nothing about this job, which the engine will see is gone.
  if (!IsLimited() || metadata["uid"].String() != job.uid) return {};
  const bool matches = selector_.Matches(metadata["labels"].StringMembers());
  if (stay != StayOf(job) || matches != Has(job))
    return Fail(ErrorKind::kUnavailable, "the job's labels have just changed");
  if (!matches) return Fail(ErrorKind::kNotFound, "the job does not match --job-selector");
  return {};
}

}  // namespace edgejobs::bridge
