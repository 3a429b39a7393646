#include "broker-bridge/core/jobs/run_prerequisites.h"

namespace edgejobs::core {
namespace {

constexpr Backoff kRegistryBackoff{1s, 30s};

bool NeedsDigests(const StatusTracker& tracker) {
  return tracker.Status().work.AwaitsDigests() && !tracker.IsFinished() && !tracker.IsStopped();
}

}  // namespace

void RunPrerequisites::Advance(Run& run, const JobSpec& spec) {
  const StatusTracker& tracker = run.Tracker();
  tracker.IsFinished() ? Leave() : Watch(tracker.Status().work);
  if (credentials_ && !*credentials_) run.StopIfAnyWait(credentials_->error().message);
  if (NeedsDigests(tracker) && (secret_.empty() || credentials_)) {
    Resolve(run, spec);
  } else {
    resolution_.reset();
  }
}

void RunPrerequisites::Watch(const Work& work) {
  std::vector<std::string> images =
      work.secret.empty() ? std::vector<std::string>() : ImagesNamedBy(work.task);
  if (work.secret == secret_ && images == images_) return;
  if (!secret_.empty()) context_.Emit(ForgetSecret{job_});
  if (!work.secret.empty()) context_.Emit(WatchSecret{job_, work});
  secret_ = work.secret;
  images_ = std::move(images);
  credentials_.reset();
}

void RunPrerequisites::Resolve(Run& run, const JobSpec& spec) {
  const JobStatus& status = run.Tracker().Status();
  const Instant now = context_.now.instant;
  if (!resolution_ || resolution_->run != status.run) resolution_ = {status.run, now, now};
  if (now < resolution_->ask_at) return;
  resolution_->ask_at = kNever;
  context_.Emit(ResolveDigests{
      {job_, status.run}, status.work.task, spec.plan ? spec.plan->registry_api : RegistryApi()});
}

void RunPrerequisites::OnCredentials(Run& run, const Result<>& credentials) {
  if (secret_.empty()) return;
  credentials_ = credentials;
  if (credentials) run.ResendTasks();
}

void RunPrerequisites::OnDigests(Run& run, const Policy& policy, int64_t run_number,
                                 const Result<std::vector<std::string>>& digests) {
  StatusTracker& tracker = run.Tracker();
  if (!resolution_ || resolution_->run != run_number) return;
  // Nothing is in flight now. If another bridge's status replaces ours, we must be free to ask again.
  Resolution answered = *std::exchange(resolution_, std::nullopt);
  if (tracker.Status().run != run_number || !NeedsDigests(tracker)) return;
  const Instant now = context_.now.instant;
  if (digests) {
    Work work = tracker.Status().work;
    if (InfoOf(job_.kind).lists_images) {
      work.task.image_digests = *digests;
    } else {
      work.task.digests = {{"value", digests->front()}};
    }
    tracker.Set(&JobStatus::work, std::move(work));
    // After a restore the registry may give other digests, and no result for these may count then.
    tracker.Set(&JobStatus::run_id, context_.random.Id());
  } else if (digests.error().kind == ErrorKind::kUnavailable && now < answered.began + policy.Timeout()) {
    answered.ask_at = now + kRegistryBackoff.Wait(answered.failures++, context_.random);
    resolution_ = answered;
  } else {
    tracker.Set(&JobStatus::stop_reason, "cannot resolve a digest: " + digests.error().message);
  }
}

std::string_view RunPrerequisites::Missing(const Run& run) const {
  if (!secret_.empty() && !credentials_) return "waiting to read the Secret";
  return NeedsDigests(run.Tracker()) ? "waiting for the registry to give the digests" : "";
}

}  // namespace edgejobs::core
