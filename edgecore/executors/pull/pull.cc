#include "edgecore/executors/pull/pull.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"

namespace edgejobs::pull {
namespace {

// What went wrong with the records that were to be removed, or else with the others. Empty if nothing did.
std::string DescribeFailures(const std::vector<protocol::ImageRecord>& records, bool removed) {
  std::vector<std::string> failed;
  std::string first_cause;
  size_t count = 0;
  for (const protocol::ImageRecord& record : records) {
    if (record.removed != removed) continue;
    ++count;
    if (record.succeeded) continue;
    if (failed.empty()) first_cause = record.reason;
    failed.push_back(record.image);
  }
  const std::string_view verb = removed ? "remove" : "pull";
  if (failed.empty()) return "";
  if (failed.size() == 1) return fmt::format("cannot {} {}: {}", verb, failed.front(), first_cause);
  // The names leave room for the cause.
  return fmt::format("cannot {} {} of {} images ({}); the first: {}", verb, failed.size(), count,
                     Shorten(Join(failed, ", "), protocol::kReasonBytesMax / 2), first_cause);
}

}  // namespace

Pull::Pull(const PullContext& context, const protocol::TaskSpec& spec,
           protocol::RegistryCredentials credentials, OnVerdict done,
           const std::vector<protocol::ImageRecord>& earlier, OnRecord on_record, OnWait on_wait)
    : context_(context),
      spec_(spec),
      credentials_(std::move(credentials)),
      done_(std::move(done)),
      on_record_(std::move(on_record)),
      on_wait_(std::move(on_wait)),
      must_prune_(!spec.prune.repositories.empty()),
      random_(RandomSeed()),
      finish_(context.loop, [this] { std::exchange(done_, nullptr)(Conclude()); }),
      follow_permit_(context.loop, [this] { FollowPermit(); }),
      list_again_(context.loop, [this] { ListOldImages(); }) {
  context_.device.transfers = context_.transfers.get();
  for (size_t place = 0; place < spec.images.size(); ++place) {
    Image& image = images_.emplace_back();
    image.record = {.image = spec.images[place], .ended = false};
    image.goal = {.image = NormalizeImage(spec.images[place]), .always = spec.pull_always, .pin = spec.pin};
    if (place < spec.image_digests.size()) image.goal.digest = spec.image_digests[place];
    if (place < context_.keys.size()) image.goal.keys = context_.keys[place];
    const auto before = std::ranges::find(earlier, image.record.image, &protocol::ImageRecord::image);
    if (before == earlier.end()) continue;
    image.record.bytes = before->bytes;
    image.record.total_bytes = before->total_bytes;
  }
  for (const std::string& name : spec.remove_images) {
    images_.push_back({.record = {.image = name, .ended = false, .removed = true},
                       .goal = {.image = NormalizeImage(name), .remove = true, .wanted = spec.images}});
  }
  FinishIfDone();
  context_.limiter.Join(*this);
}

Pull::~Pull() { context_.limiter.Leave(*this); }

void Pull::RenewCredentials(const protocol::RegistryCredentials& credentials) {
  if (credentials == credentials_) return;
  credentials_ = credentials;
  // An image that waits for a retry may have been waiting for just this.
  for (Image& image : images_) {
    if (image.due != kNever) image.due = Instant{};
  }
  context_.limiter.Reconsider();
}

// The rest comes later, since an attempt may be in the call that has led to this one.
void Pull::Permit(const runner::PermitDownload& permit) {
  if (!context_.transfers) return;
  context_.transfers->grant = permit.grant;
  context_.transfers->granted_until = ReadClocks().instant + permit.lasts;
  follow_permit_.SetAfter(0ms);
}

// A suspended download gives up its helper and its place among the node's pulls.
void Pull::FollowPermit() {
  TransferChannel& transfers = *context_.transfers;
  for (Image& image : images_) {
    if (!image.attempt) continue;
    if (!image.attempt->IsForbidden()) {
      image.attempt->OnPermit();
      continue;
    }
    image.attempt.reset();
    image.awaits_permit = true;
    image.due = Instant{};
    transfers.on_event(runner::DownloadChanged{transfers.run});
  }
  context_.limiter.Reconsider();
  TellWait();
}

size_t Pull::PullsRunning() const {
  return std::ranges::count_if(images_, [](const Image& image) { return image.attempt != nullptr; });
}

Instant Pull::DueOf(const Image& image) const {
  if (image.awaits_permit && !context_.transfers->grant.is_open) return kNever;
  return image.awaits_connectivity && !context_.connectivity.up ? kNever : image.due;
}

// Removals wait for the pulls, which may need the layers of the images that they replace.
size_t Pull::NextDue() const {
  size_t next = 0;
  bool pulling = false;
  for (size_t place = 0; place < images_.size(); ++place) {
    const Image& image = images_[place];
    if (image.goal.remove && pulling) break;
    pulling |= !image.goal.remove && !image.record.ended;
    if (DueOf(image) < DueOf(images_[next])) next = place;
  }
  return next;
}

// A run has one rate and one peer, so its transfers go one after the other.
Instant Pull::NextPullDue() const {
  return images_.empty() || (context_.transfers && PullsRunning() > 0) ? kNever : DueOf(images_[NextDue()]);
}

void Pull::StartPull() {
  const size_t place = NextDue();
  Image& image = images_[place];
  image.due = kNever;
  image.awaits_connectivity = false;
  image.awaits_permit = false;
  image.connectivity_changes = context_.connectivity.changes;
  image.attempt = std::make_unique<PullAttempt>(
      context_.loop, context_.runtime, context_.device, image.goal, CredentialsFor(place), image.record,
      [this, place] {
        SetWait(place, "");
        Report(place);
      },
      [this, place](const Result<>& outcome) { OnAttemptEnded(place, outcome); });
  context_.meter.Watch();
}

void Pull::Report(size_t place) const {
  if (on_record_) on_record_(images_[place].record);
}

void Pull::SetWait(size_t place, std::string text) {
  if (images_[place].waits_for == text) return;
  images_[place].waits_for = std::move(text);
  TellWait();
}

void Pull::TellWait() {
  const auto first =
      std::ranges::find_if(images_, [](const Image& image) { return !image.waits_for.empty(); });
  const std::string for_bridge = context_.transfers ? context_.transfers->grant.wait : "";
  if (on_wait_) on_wait_(first == images_.end() ? for_bridge : first->waits_for);
}

protocol::RegistryCredentials Pull::CredentialsFor(size_t place) const {
  protocol::RegistryCredentials matching;
  for (protocol::RegistryCredential credential : credentials_) {
    if (std::ranges::find(credential.images, place) == credential.images.end()) continue;
    credential.images.clear();
    matching.push_back(std::move(credential));
  }
  return matching;
}

void Pull::OnAttemptEnded(size_t place, const Result<>& outcome) {
  Image& image = images_[place];
  if (outcome) {
    const std::string_view pulled = image.attempt->ReachedPull() ? "was pulled" : "is present already";
    const std::string_view removed = image.record.absent ? "is absent already" : "is removed";
    log::Info("{} {}", image.record.image,
              image.record.removed ? removed
              : image.goal.remove  ? "is kept"
                                   : pulled);
  }
  if (const auto wait = outcome ? std::nullopt : WaitBeforeRetry(place, outcome.error())) {
    image.due = ReadClocks().instant + *wait;
  } else {
    image.record.ended = true;
    image.record.succeeded = outcome.has_value();
    if (!outcome) image.record.reason = outcome.error().message;
    SetWait(place, "");
  }
  image.goal.lacked_space |= image.attempt->NewImageLackedSpace();
  // This also makes the runner ask for a permit.
  if (context_.transfers && (image.awaits_permit || image.attempt->ReachedPull()))
    context_.transfers->on_event(runner::DownloadChanged{context_.transfers->run});
  image.attempt.reset();
  context_.limiter.Reconsider();
  FinishIfDone();
  if (image.record.ended && !finish_.IsSet()) Report(place);
}

void Pull::FinishIfDone() {
  if (!std::ranges::all_of(images_, [](const Image& image) { return image.record.ended; })) return;
  (must_prune_ ? list_again_ : finish_).SetAfter(0ms);
}

void Pull::ListOldImages() {
  listing_ = context_.runtime.ListImages([this](const Result<std::vector<runner::DatedImage>>& present) {
    const bool is_down = !present && present.error().kind == ErrorKind::kUnavailable;
    if (on_wait_) on_wait_(is_down ? "waiting for containerd: " + present.error().message : "");
    if (is_down) return list_again_.SetAfter(context_.device.runtime_backoff.longest);
    must_prune_ = false;
    if (!present) prune_failure_ = "cannot list the images: " + present.error().message;
    if (!present) return FinishIfDone();
    const std::vector<std::string> old = runner::ChooseOldImages(*present, spec_);
    // containerd removes an image with all of its names, and images with different digests can be one.
    std::vector<std::string> kept;
    for (const runner::DatedImage& dated : *present) {
      if (std::ranges::count(old, dated.image.name) == 0) kept.push_back(dated.image.name);
    }
    for (const std::string& name : old) {
      if (images_.size() == protocol::kImagesMax) {
        prune_failure_ =
            fmt::format("the node has more old images than the {} that one run removes; retry the job",
                        protocol::kImagesMax);
        break;
      }
      images_.push_back({.record = {.image = name, .ended = false, .removed = true},
                         .goal = {.image = name, .remove = true, .wanted = kept, .may_stay = true}});
    }
    context_.limiter.Reconsider();
    FinishIfDone();
  });
}

// Nothing if the image has had its last attempt.
std::optional<Duration> Pull::WaitBeforeRetry(size_t place, const Error& error) {
  Image& image = images_[place];
  const std::string& name = image.record.image;
  const FailureCause cause = image.attempt->CauseOfFailure();
  lacks_signature_ |= cause == FailureCause::kUnsigned;
  if (cause == FailureCause::kFinal || cause == FailureCause::kUnsigned) return std::nullopt;
  image.awaits_permit = cause == FailureCause::kSuspended;
  if (image.awaits_permit) return 0ms;
  if (error.kind == ErrorKind::kUnavailable) {
    if (image.attempt->SawCrash() && ++image.crashes > kCrashesForgivenMax) return CountFailure(image, error);
    SetWait(place, "waiting for containerd: " + error.message);
    return context_.device.runtime_backoff.Wait(image.outages++, random_);
  }
  if (cause == FailureCause::kRateLimit && image.rate_limits < kRateLimitsForgivenMax) {
    log::Warning("{} is over the registry's rate limit, and waits: {}", name, error.message);
    SetWait(place, fmt::format("waiting for the registry's rate limit (HTTP 429) on {}", name));
    const Backoff slower{5 * context_.retry_backoff.first, 10 * context_.retry_backoff.longest};
    return slower.Wait(image.rate_limits++, random_);
  }
  SetWait(place, "");
  if (image.attempt->RegistryCredentials() != CredentialsFor(place)) {
    log::Info("{} failed with credentials that have changed since; trying the new ones", name);
    return 0ms;
  }
  const bool network_may_be_at_fault = image.attempt->ReachedPull() && cause != FailureCause::kDiskSpace;
  if (network_may_be_at_fault &&
      (!context_.connectivity.up || context_.connectivity.changes != image.connectivity_changes)) {
    log::Info("{} failed while the node was disconnected from the broker, and resumes when it reconnects: {}",
              name, error.message);
    image.awaits_connectivity = true;
    return context_.retry_backoff.first;
  }
  if (network_may_be_at_fault && image.attempt->Advanced()) {
    log::Info("{} was interrupted at {} of {} bytes, and resumes: {}", name, image.record.bytes,
              image.record.total_bytes, error.message);
    return context_.retry_backoff.first;
  }
  return CountFailure(image, error);
}

std::optional<Duration> Pull::CountFailure(Image& image, const Error& error) {
  ++image.failures;
  log::Warning("{} failed on attempt {} (retryTimes is {}): {}", image.record.image, image.failures,
               spec_.retry_times, error.message);
  if (image.failures > spec_.retry_times) return std::nullopt;
  return context_.retry_backoff.Wait(static_cast<int>(image.failures - 1), random_);
}

runner::Verdict Pull::Conclude() const {
  runner::Verdict verdict{.lacks_signature = lacks_signature_};
  for (const Image& image : images_) verdict.images.push_back(image.record);
  std::vector failures{DescribeFailures(verdict.images, false), DescribeFailures(verdict.images, true),
                       prune_failure_};
  std::erase(failures, "");
  verdict.succeeded = failures.empty();
  verdict.reason = Join(failures, "; ");
  return verdict;
}

}  // namespace edgejobs::pull
