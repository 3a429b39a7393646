#include "broker-bridge/api/identity.h"

#include <fmt/core.h>

namespace edgejobs::api {
namespace {

bool CanChangeOrRemove(const JobSnapshot& snapshot) {
  const auto removes_or_retags = [](const Work& work) {
    return !work.task.remove_images.empty() || work.task.pull_always || work.resolve_digests;
  };
  return InfoOf(snapshot.ref.kind).changes_target ||
         (snapshot.spec.plan && removes_or_retags(snapshot.spec.plan->work)) ||
         (snapshot.status && removes_or_retags(snapshot.status->work));
}

}  // namespace

std::string IdentityOf(const protocol::JobRef& job) { return fmt::format("{}/{}", job.name, job.uid); }

bool HasNameOf(const protocol::JobRef& job, const std::string& identity) {
  return identity.starts_with(job.name + "/");
}

bool IsOfEarlierNamesake(const protocol::JobRef& job, const std::string& identity) {
  return HasNameOf(job, identity) && identity != IdentityOf(job);
}

bool NeedsAnnotation(const JobSnapshot& snapshot) {
  return CanChangeOrRemove(snapshot) && !HasNameOf(snapshot.ref, snapshot.annotated_identity);
}

bool IsRestored(const JobSnapshot& snapshot) {
  const std::optional<JobStatus>& status = snapshot.status;
  if (status && status->identity == IdentityOf(snapshot.ref)) return status->restored;
  return IsOfEarlierNamesake(snapshot.ref, snapshot.annotated_identity) ||
         (status && IsOfEarlierNamesake(snapshot.ref, status->identity) && CanChangeOrRemove(snapshot));
}

}  // namespace edgejobs::api
