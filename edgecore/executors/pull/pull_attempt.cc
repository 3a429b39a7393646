#include "edgecore/executors/pull/pull_attempt.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"
#include "common/protocol/limits.h"
#include "edgecore/executors/pull/platform.h"
#include "edgecore/executors/pull/usage.h"

namespace edgejobs::pull {

PullAttempt::PullAttempt(EventLoop& loop, Runtime& runtime, DeviceSettings device, ImageGoal goal,
                         protocol::RegistryCredentials credentials, protocol::ImageRecord& record,
                         std::function<void()> on_bytes, Runtime::Done<void> done)
    : loop_(loop),
      runtime_(runtime),
      device_(std::move(device)),
      goal_(std::move(goal)),
      source_(goal_.image),
      credentials_(std::move(credentials)),
      record_(record),
      bytes_before_(record.bytes),
      crashes_before_(runtime.Crashes()),
      on_bytes_(std::move(on_bytes)),
      done_(std::move(done)),
      stop_fetch_(loop, [this] { StopFetchOfLayers(); }) {
  if (goal_.remove) {
    Remove();
  } else {
    goal_.keys.empty() ? Begin() : FindSignedDigest();
  }
}

void PullAttempt::FindSignedDigest() {
  call_ = runtime_.FindDigest(goal_.image, [this](const Result<std::string>& present) {
    present ? Verify(goal_.always ? "" : *present) : End(Forward(present));
  });
}

void PullAttempt::Verify(const std::string& present_digest) {
  const std::string named = ParseImage(goal_.image).value().digest;
  verifier_.emplace(loop_, device_.helper.HelperCommand("verify"),
                    Coprocess::Callbacks{[this](std::string_view line) { OnVerified(ReadPullReport(line)); },
                                         [this](const Error& error) { OnVerified({.failure = error}); }});
  verifier_->Send(ToLine(VerifyOrder{{.image = goal_.image,
                                      .credentials = credentials_,
                                      .sockets = runtime_.Sockets(),
                                      .containerd_config = device_.helper.containerd_config},
                                     goal_.keys,
                                     named.empty() ? goal_.digest : named,
                                     present_digest}));
}

// From here on the goal is that digest, so no tag can move under it.
void PullAttempt::OnVerified(const PullReport& report) {
  verifier_.reset();
  has_asked_registry_ = report.failure.has_value();
  if (report.is_rate_limited) cause_ = FailureCause::kRateLimit;
  if (report.is_unsigned) cause_ = FailureCause::kUnsigned;
  if (report.failure || !IsDigest(report.digest))
    return End(Invalid("{}{}", report.is_unsigned ? "" : "cannot check its signature: ",
                       report.failure.value_or(Error()).message));
  goal_.digest = report.digest;
  Begin();
}

void PullAttempt::Begin() {
  auto name = ParseImage(goal_.image);
  const bool can_move = name && name->digest.empty();
  if (!can_move || goal_.digest.empty()) return Obtain(/*even_if_present=*/can_move && goal_.always);
  source_ = ImageName{name->registry, name->repository, "", goal_.digest}.ToText();
  CheckTag();
}

void PullAttempt::Remove() {
  call_ = runtime_.RemoveImage(goal_.image, goal_.wanted, [this](const Result<bool>& was_present) {
    if (!was_present && was_present.error().kind == ErrorKind::kConflict && goal_.may_stay) {
      record_.removed = false;
      record_.reason = "kept, because a container uses it, or it is a kept image by another name";
      return End({});
    }
    if (!was_present) return End(Forward(was_present));
    record_.absent = !*was_present;
    DropLeftovers(Download::Outcome::kAbandoned, [this] { SyncPins(); });
  });
}

void PullAttempt::CheckTag() {
  call_ = runtime_.FindDigest(goal_.image, [this](const Result<std::string>& digest) {
    if (!digest) return End(Forward(digest));
    record_.digest = *digest;
    if (*digest != goal_.digest) return Obtain(/*even_if_present=*/false);
    // An image that was imported has its tag alone, and no name with the digest.
    call_ = runtime_.InspectImage(goal_.image, [this](const Result<ImageState>& state) {
      if (!state) return End(Forward(state));
      if (!IsUsable(*state)) return Obtain(/*even_if_present=*/false);
      source_ = goal_.image;
      Use(*state);
    });
  });
}

// Asks first, because pulling an image that is present fails while its registry is down.
void PullAttempt::Obtain(bool even_if_present) {
  call_ = runtime_.InspectImage(source_, [this, even_if_present](const Result<ImageState>& state) {
    if (!state) return End(Forward(state));
    if (goal_.lacked_space)
      return StartDownload({.credentials = credentials_, .is_new = true, .lacked_space = true});
    if (IsUsable(*state) && !even_if_present) return Use(*state);
    StartDownload({.credentials = credentials_, .is_new = state->stage == ImageState::Stage::kAbsent});
  });
}

bool PullAttempt::IsUsable(const ImageState& state) const {
  return state.stage >= ImageState::Stage::kPacked && CheckUsable(state, device_.proc);
}

void PullAttempt::Use(const ImageState& state) {
  if (state.stage == ImageState::Stage::kPacked) return StartDownload({.only_unpack = true});
  NotePlatform(state);
  DropLeftovers(Download::Outcome::kComplete, [this] { Tag(); });
}

void PullAttempt::StartDownload(FetchRequest request) {
  request.image = source_;
  request.proc = device_.proc;
  request.free_disk_percent = device_.min_free_disk_percent;
  if (request.free_disk_percent < 0)
    request.free_disk_percent = KubeletRuns(device_.proc) ? kKubeletFreePercent : 0;
  if (device_.transfers == nullptr || request.only_unpack) return StartFetch(std::move(request));
  if (!device_.transfers->grant.is_open) {
    cause_ = FailureCause::kSuspended;
    return End(Invalid("its download is suspended"));
  }
  transferred_ = request;
  // The helper counts only what is missing now.
  const auto on_extent = [this](Extent extent) {
    const int64_t earlier = std::max<int64_t>(0, record_.total_bytes - extent.total_bytes);
    return NoteExtent({extent.bytes + earlier, extent.total_bytes + earlier});
  };
  transfer_.emplace(loop_, runtime_, *device_.transfers, request, on_extent,
                    [this, request](const Result<std::string>& digest) {
                      digest ? OnTransferred(request, *digest) : End(Forward(digest));
                    });
}

void PullAttempt::OnTransferred(FetchRequest request, const std::string& digest) {
  if (digest.empty()) return StartFetch(std::move(request));
  // The tag may move meanwhile, and the runtime would then download with no limit.
  ImageName name = ParseImage(source_).value();
  name.tag.clear();
  name.digest = digest;
  request.image = source_ = name.ToText();
  request.was_transferred = true;
  call_ = runtime_.InspectImage(source_, [this, request](const Result<ImageState>& state) mutable {
    if (!state) return End(Forward(state));
    request.is_new = request.lacked_space || state->stage == ImageState::Stage::kAbsent;
    StartFetch(std::move(request));
  });
}

void PullAttempt::StartFetch(FetchRequest request) {
  const auto on_extent = [this, was_transferred = request.was_transferred](const Extent& extent) {
    fetched_bytes_ = std::max(fetched_bytes_, extent.bytes);
    if (!was_transferred) return NoteExtent(extent);
    if (extent.total_bytes > extent.bytes && device_.transfers->grant.is_limited) stop_fetch_.SetAfter(0ms);
    return false;
  };
  fetch_.emplace(loop_, runtime_, std::move(request), on_extent, [this](const Result<ImageState>& fetched) {
    if (!transfer_) return OnFetched(fetched);
    stop_fetch_.Cancel();
    CountFetchedBytes();
    const FailureCause cause = fetch_->CauseOfFailure();
    if (!fetched && cause != FailureCause::kDiskSpace && cause != FailureCause::kFinal)
      return OnFetched(fetched);
    transfer_->Close(fetched ? Download::Outcome::kComplete : Download::Outcome::kAbandoned,
                     [this, fetched] { OnFetched(fetched); });
  });
}

void PullAttempt::CountFetchedBytes() {
  const int64_t bytes = std::exchange(fetched_bytes_, 0);
  if (bytes == 0) return;
  const std::string note =
      fmt::format("containerd downloaded {} bytes of {} by itself, with no limit", bytes, goal_.image);
  device_.transfers->on_event(
      runner::TrafficCounted{device_.transfers->run, {.registry_bytes = bytes, .note = note}});
}

// A containerd that does not unpack as it pulls wants every layer's blob, even where it has the snapshot.
void PullAttempt::StopFetchOfLayers() {
  fetch_.reset();
  CountFetchedBytes();
  if (transferred_.needs_every_blob)
    return End(Invalid(
        "containerd wants other layers than the agent has brought, and would ignore the bandwidth limit"));
  transferred_.needs_every_blob = true;
  StartDownload(transferred_);
}

void PullAttempt::OnFetched(const Result<ImageState>& fetched) {
  if (!fetched) return End(Forward(fetched));
  NotePlatform(*fetched);
  Tag();
}

FailureCause PullAttempt::CauseOfFailure() const {
  if (cause_ != FailureCause::kOther) return cause_;
  if (fetch_) return fetch_->CauseOfFailure();
  return transfer_ ? transfer_->CauseOfFailure() : FailureCause::kOther;
}

void PullAttempt::NotePlatform(const ImageState& state) {
  const Result<> native = CheckPlatform(state);
  record_.reason = native ? "" : native.error().message + "; it runs under emulation";
}

bool PullAttempt::NoteExtent(const Extent& extent) {
  const int64_t bytes = std::max(record_.bytes, extent.bytes);
  const int64_t total_bytes = std::max(bytes, extent.total_bytes);
  if (bytes != record_.bytes || total_bytes != record_.total_bytes) {
    record_.bytes = bytes;
    record_.total_bytes = total_bytes;
    on_bytes_();
  }
  return Advanced();
}

// What an interrupted pull left behind is of no use once the image is here, or is to be gone.
void PullAttempt::DropLeftovers(Download::Outcome outcome, std::function<void()> next) {
  leftovers_ = runtime_.NewDownload(source_);
  leftovers_->Close(outcome, "", std::move(next));
}

void PullAttempt::Tag() {
  if (source_ == goal_.image) return ReadDigest();
  call_ = runtime_.TagImage(source_, goal_.image,
                            [this](const Result<>& tagged) { tagged ? ReadDigest() : End(tagged); });
}

void PullAttempt::ReadDigest() {
  call_ = runtime_.FindDigest(goal_.image, [this](const Result<std::string>& digest) {
    if (!digest) return End(Forward(digest));
    record_.digest = *digest;
    if (goal_.digest.empty() || *digest == goal_.digest) return Pin();
    End(Invalid("the node has {} under this name, and not {}", *digest, goal_.digest));
  });
}

void PullAttempt::Pin() {
  if (!goal_.pin) return fetch_ || source_ != goal_.image ? SyncPins() : End({});
  call_ = runtime_.PinImage(goal_.image, [this](const Result<bool>& honoured) {
    if (!honoured) return End(Forward(honoured));
    record_.pinned = *honoured;
    SyncPins();
  });
}

// The attempt may have moved or removed a tag that an earlier job pinned.
void PullAttempt::SyncPins() {
  call_ = runtime_.SyncPins([this](const Result<bool>& synced) { synced ? End({}) : End(Forward(synced)); });
}

void PullAttempt::End(Result<> outcome) {
  if (!outcome) {
    std::string& message = outcome.error().message;
    message = Shorten(WithoutSecrets(message, credentials_), protocol::kReasonBytesMax);
  }
  std::exchange(done_, nullptr)(std::move(outcome));
}

}  // namespace edgejobs::pull
