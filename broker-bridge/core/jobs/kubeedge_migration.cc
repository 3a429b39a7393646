#include "broker-bridge/core/jobs/kubeedge_migration.h"

namespace edgejobs::core {
namespace {

constexpr Duration kMigrationRetryAfter = 2s;

}  // namespace

void KubeEdgeMigration::OnJob(const JobSnapshot& snapshot) {
  const protocol::JobRef& job = snapshot.ref;
  if (snapshot.deleting) {
    std::vector<std::string> kept = snapshot.finalizers;
    if (std::erase(kept, fmt::format("kubeedge.io/{}-controller", InfoOf(job.kind).lower_case)) == 0) return;
    patches_[job] = Json::Object(
        {{"metadata", Json::Object({{"resourceVersion", snapshot.resource_version}, {"finalizers", kept}})}});
  } else if (snapshot.begun_by_kubeedge) {
    // Restored without its status, it would look like a new job.
    if (api::NeedsAnnotation(snapshot))
      patches_[job] = api::AnnotationPatch(api::IdentityOf(job), snapshot.resource_version);
    if (!explained_.insert(job).second) return;
    context_.Info(
        fmt::format("{} {} was begun by KubeEdge, and is left as it is", InfoOf(job.kind).name, job.name));
    context_.events.AddOnce({job, "BegunByKubeEdge", /*warning=*/false,
                             "KubeEdge began this job, so EdgeJobs leaves it as it is. Set "
                             "spec.rollout.retry to 1 to run it on the "
                             "nodes that have not succeeded."});
  }
}

void KubeEdgeMigration::OnJobDeleted(const protocol::JobRef& job) {
  patches_.erase(job);
  explained_.erase(job);
}

void KubeEdgeMigration::Advance() {
  if (context_.now.instant < NextWake()) return;
  patching_ = true;
  auto next = patches_.extract(patches_.begin());
  context_.Emit(PatchJob{next.key(), std::move(next.mapped())});
}

void KubeEdgeMigration::OnPatched(const PatchJob& request, const Result<>& patched) {
  patching_ = false;
  if (patched || IsOvertaken(patched.error())) return;
  const protocol::JobRef& job = request.job;
  context_.Warn(
      fmt::format("cannot take over {} {}: {}", InfoOf(job.kind).name, job.name, patched.error().message));
  if (patched.error().kind != ErrorKind::kUnavailable) return;
  patches_.try_emplace(job, request.patch);
  retry_at_ = context_.now.instant + kMigrationRetryAfter;
}

}  // namespace edgejobs::core
