#include "broker-bridge/core/jobs/run_prerequisites.h"

namespace edgejobs::core {
namespace {

constexpr Backoff kRegistryBackoff{1s, 30s};

bool NeedsDigests(const StatusTracker& tracker) {
  return tracker.Status().work.AwaitsDigests() && !tracker.IsFinished() && !tracker.IsStopped();
}

}  // namespace

Result<> RunPrerequisites::WatchObjects(const StatusTracker& tracker) {
  tracker.IsFinished() ? Leave() : Watch(tracker.Status().work);
  const Result<> sources = CheckSources(tracker);
  return sources || sources.error().kind == ErrorKind::kUnavailable ? credentials_.value_or(Result<>())
                                                                    : sources;
}

Result<> RunPrerequisites::CheckSources(const StatusTracker& tracker) const {
  return needs_sources_ ? context_.deliverables.CheckRead(tracker.Status().work.task.config) : Result<>();
}

void RunPrerequisites::Watch(const Work& work) {
  if (std::exchange(needs_sources_, work.task.config.HasSources()) || needs_sources_)
    context_.deliverables.Need(job_.uid, work.task.config);
  std::vector<std::string> images =
      work.secret.empty() ? std::vector<std::string>() : ImagesNamedBy(work.task);
  if (work.secret == secret_ && images == images_) return;
  if (!secret_.empty()) context_.secrets.Unsubscribe(job_);
  if (!work.secret.empty()) context_.secrets.Subscribe(job_, work);
  secret_ = work.secret;
  images_ = std::move(images);
  credentials_.reset();
}

void RunPrerequisites::RequestDigests(const StatusTracker& tracker, const JobSpec& spec) {
  if (Missing(tracker) != BlockedReason::kDigestsUnknown) return resolution_.reset();
  const JobStatus& status = tracker.Status();
  const Instant now = context_.now.instant;
  if (!resolution_ || resolution_->run != status.run) resolution_ = {status.run, now, now};
  if (now < resolution_->ask_at) return;
  resolution_->ask_at = kNever;
  const auto credentials = context_.secrets.CredentialsOf(job_);
  context_.Emit(ResolveDigests{{job_, status.run},
                               status.work.task,
                               spec.run_spec ? spec.run_spec->registry_api : RegistryApi(),
                               credentials ? *credentials : ""});
}

bool RunPrerequisites::OnCredentials(const Result<>& credentials) {
  if (secret_.empty()) return false;
  credentials_ = credentials;
  return credentials.has_value();
}

bool RunPrerequisites::OnDigests(const StatusTracker& tracker, const Policy& policy, int64_t run_number,
                                 const Result<std::vector<std::string>>& digests) {
  if (!resolution_ || resolution_->run != run_number) return false;
  // Nothing is in flight now. If another bridge's status replaces ours, we must be free to ask again.
  Resolution answered = *std::exchange(resolution_, std::nullopt);
  if (tracker.Status().run != run_number || !NeedsDigests(tracker)) return false;
  const Instant now = context_.now.instant;
  if (digests || digests.error().kind != ErrorKind::kUnavailable || now >= answered.began + policy.Timeout())
    return true;
  answered.ask_at = now + kRegistryBackoff.Wait(answered.failures++, context_.random);
  resolution_ = answered;
  return false;
}

std::optional<BlockedReason> RunPrerequisites::Missing(const StatusTracker& tracker) const {
  if (!secret_.empty() && !credentials_) return BlockedReason::kSecretUnread;
  const Result<> sources = CheckSources(tracker);
  if (!sources && sources.error().kind == ErrorKind::kUnavailable) return BlockedReason::kSourcesUnread;
  if (NeedsDigests(tracker)) return BlockedReason::kDigestsUnknown;
  return std::nullopt;
}

}  // namespace edgejobs::core
