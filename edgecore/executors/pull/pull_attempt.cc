#include "edgecore/executors/pull/pull_attempt.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"
#include "common/protocol/limits.h"
#include "edgecore/executors/pull/platform.h"
#include "edgecore/executors/pull/usage.h"
#include "edgecore/host/masking.h"

namespace edgejobs::pull {
namespace {

// A registry may quote what it was sent, and the runtime passes that on.
std::string WithoutSecrets(std::string text, const protocol::RegistryCredentials& credentials) {
  std::vector<std::string> secrets;
  for (const protocol::RegistryCredential& credential : credentials) {
    secrets.insert(secrets.end(),
                   {credential.password, credential.identity_token, credential.registry_token});
    if (!credential.password.empty())
      secrets.push_back(ToBase64(credential.username + ":" + credential.password));
  }
  return edgecore::Mask(std::move(text), std::move(secrets));
}

}  // namespace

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
      done_(std::move(done)) {
  auto name = ParseImage(goal_.image);
  const bool can_move = name && name->digest.empty();
  if (goal_.remove) {
    Remove();
  } else if (can_move && !goal_.digest.empty()) {
    source_ = ImageName{name->registry, name->repository, "", goal_.digest}.ToText();
    CheckTag();
  } else {
    Obtain(/*even_if_present=*/can_move && goal_.always);
  }
}

void PullAttempt::Remove() {
  call_ = runtime_.RemoveImage(goal_.image, goal_.wanted, [this](const Result<bool>& was_present) {
    if (!was_present) return End(Forward(was_present));
    record_.absent = !*was_present;
    DropLeftovers([this] { SyncPins(); });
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
      return StartFetch({.credentials = credentials_, .is_new = true, .lacked_space = true});
    if (IsUsable(*state) && !even_if_present) return Use(*state);
    StartFetch({.credentials = credentials_, .is_new = state->stage == ImageState::Stage::kAbsent});
  });
}

bool PullAttempt::IsUsable(const ImageState& state) const {
  return state.stage >= ImageState::Stage::kPacked && CheckUsable(state, device_.proc);
}

void PullAttempt::Use(const ImageState& state) {
  if (state.stage == ImageState::Stage::kPacked) return StartFetch({.only_unpack = true});
  NotePlatform(state);
  DropLeftovers([this] { Tag(); });
}

void PullAttempt::StartFetch(FetchRequest request) {
  request.image = source_;
  request.proc = device_.proc;
  request.free_disk_percent = device_.min_free_disk_percent;
  if (request.free_disk_percent < 0)
    request.free_disk_percent = KubeletRuns(device_.proc) ? kKubeletFreePercent : 0;
  fetch_.emplace(
      loop_, runtime_, std::move(request), [this](const Extent& extent) { return NoteExtent(extent); },
      [this](const Result<ImageState>& fetched) {
        if (!fetched) return End(Forward(fetched));
        NotePlatform(*fetched);
        Tag();
      });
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
void PullAttempt::DropLeftovers(std::function<void()> next) {
  leftovers_ = runtime_.NewDownload(source_);
  leftovers_->Close(Download::Outcome::kComplete, "", std::move(next));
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
