#include "broker-bridge/rollout/supplies.h"

namespace edgejobs::rollout {
namespace {

constexpr Backoff kRegistryBackoff{1s, 30s};

bool NeedsDigests(const Ledger& ledger) {
  return ledger.Status().work.AwaitsDigests() && !ledger.IsFinished() && !ledger.IsStopped();
}

}  // namespace

void Supplies::Advance(Run& run, const JobSpec& spec) {
  const Ledger& ledger = run.Book();
  ledger.IsFinished() ? Leave() : Watch(ledger.Status().work);
  if (credentials_ && !*credentials_) run.StopIfAnyWait(credentials_->error().message);
  if (NeedsDigests(ledger) && (secret_.empty() || credentials_)) {
    Resolve(run, spec);
  } else {
    resolution_.reset();
  }
}

void Supplies::Watch(const Work& work) {
  std::vector<std::string> images =
      work.secret.empty() ? std::vector<std::string>() : ImagesNamedBy(work.task);
  if (work.secret == secret_ && images == images_) return;
  if (!secret_.empty()) context_.Emit(ForgetSecret{job_});
  if (!work.secret.empty()) context_.Emit(WatchSecret{job_, work});
  secret_ = work.secret;
  images_ = std::move(images);
  credentials_.reset();
}

void Supplies::Resolve(Run& run, const JobSpec& spec) {
  const JobStatus& status = run.Book().Status();
  const Instant now = context_.now.instant;
  if (!resolution_ || resolution_->run != status.run) resolution_ = {status.run, now, now};
  if (now < resolution_->ask_at) return;
  resolution_->ask_at = kNever;
  context_.Emit(ResolveDigests{
      {job_, status.run}, status.work.task, spec.plan ? spec.plan->registry_api : RegistryApi()});
}

void Supplies::OnCredentials(Run& run, const Result<>& credentials) {
  if (secret_.empty()) return;
  credentials_ = credentials;
  if (credentials) run.ResendTasks();
}

void Supplies::OnDigests(Run& run, const Policy& policy, int64_t run_number,
                         const Result<std::vector<std::string>>& digests) {
  Ledger& ledger = run.Book();
  if (!resolution_ || resolution_->run != run_number) return;
  // Nothing is in flight now. If another bridge's status replaces ours, we must be free to ask again.
  Resolution answered = *std::exchange(resolution_, std::nullopt);
  if (ledger.Status().run != run_number || !NeedsDigests(ledger)) return;
  const Instant now = context_.now.instant;
  if (digests) {
    Work work = ledger.Status().work;
    if (IsDisruptive(job_.kind)) {
      work.task.digests = {{"value", digests->front()}};
    } else {
      work.task.image_digests = *digests;
    }
    ledger.Set(&JobStatus::work, std::move(work));
    // After a restore the registry may give other digests, and no result for these may count then.
    ledger.Set(&JobStatus::run_id, context_.random.Id());
  } else if (digests.error().kind == ErrorKind::kUnavailable && now < answered.began + policy.Timeout()) {
    answered.ask_at = now + kRegistryBackoff.Wait(answered.failures++, context_.random);
    resolution_ = answered;
  } else {
    ledger.Set(&JobStatus::stop_reason, "cannot resolve a digest: " + digests.error().message);
  }
}

std::string_view Supplies::Missing(const Run& run) const {
  if (!secret_.empty() && !credentials_) return "waiting to read the Secret";
  return NeedsDigests(run.Book()) ? "waiting for the registry to give the digests" : "";
}

}  // namespace edgejobs::rollout
