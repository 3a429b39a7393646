#include "edgecore/executors/pull/fetch.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "edgecore/executors/pull/platform.h"
#include "edgecore/executors/pull/usage.h"
#include "edgecore/host/masking.h"

namespace edgejobs::pull {
namespace {

// The waits between samples double. They stay short until the image's size is known, since the disk is
// unguarded until then.
constexpr Duration kSampleWaitFirst = 50ms;
constexpr Duration kBlindWaitMax = 200ms;
constexpr Duration kSampleWaitMax = 1s;
// A pull that is cancelled as it ends may leave its image behind. So one that needs no more than this gets
// one more wait, to end by itself and be removed. If the image is left even so, a retry must not take it for
// a success: see ImageGoal::lacked_space.
constexpr int64_t kNearItsEndBytes = 8 << 20;

// How long the runtime keeps what an unfinished pull has fetched.
constexpr Duration kPartialLifetime = 24h;

bool RuntimeIsDown(const Result<>& outcome) {
  return !outcome && outcome.error().kind == ErrorKind::kUnavailable;
}

// containerd drops a registry token, and asks as if it had no credential.
std::string WithTokenHint(const Error& refusal, const protocol::RegistryCredential& credential) {
  if (credential.registry_token.empty() || !credential.username.empty() || !credential.identity_token.empty())
    return refusal.message;
  return "containerd cannot use a registry token, so it pulled without credentials: " + refusal.message;
}

}  // namespace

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

Result<> CheckUsable(const ImageState& image, const std::string& proc) {
  if (image.stage == ImageState::Stage::kNotAnImage) {
    return Invalid("it is not a container image: its config, of type {}, lists no layers to unpack",
                   image.config_type);
  }
  return IsEmulated(image, proc) ? Result<>() : CheckPlatform(image);
}

Fetch::Fetch(EventLoop& loop, Runtime& runtime, FetchRequest request,
             std::function<bool(const Extent&)> on_extent, Runtime::Done<ImageState> done)
    : runtime_(runtime),
      request_(std::move(request)),
      on_extent_(std::move(on_extent)),
      done_(std::move(done)),
      sample_wait_(kSampleWaitFirst),
      sampler_(loop, [this] { Sample(); }),
      download_(runtime.NewDownload(request_.image)) {
  download_->Open(kPartialLifetime, [this](const Result<>& opened) {
    if (!opened) return End(opened);
    sampler_.SetAfter(sample_wait_);
    request_.only_unpack ? OnPulled({}) : PullWith(0);
  });
}

void Fetch::PullWith(size_t credential) {
  const protocol::RegistryCredential used =
      request_.credentials.empty() ? protocol::RegistryCredential{} : request_.credentials[credential];
  const auto on_pulled = [this, credential, used](const Result<>& pulled) {
    if (pulled || RuntimeIsDown(pulled) || runtime_.CauseOf(pulled.error()) == Cause::kDiskSpace)
      return OnPulled(pulled);
    // CRI does not tell a refused credential from any other failure, so each failure moves on to the next.
    const std::string error = WithTokenHint(pulled.error(), used);
    if (std::ranges::find(errors_, error) == errors_.end()) errors_.push_back(error);
    if (credential + 1 < request_.credentials.size()) return PullWith(credential + 1);
    OnPulled(Fail(pulled.error().kind, "{}", Join(errors_, "; with other credentials: ")));
  };
  call_ = runtime_.PullImage(request_.image, used, download_->Lease(), on_pulled);
}

// containerd's answer proves little. It may succeed and unpack nothing, or fail and leave the name.
void Fetch::OnPulled(const Result<>& pulled) {
  has_name_ = pulled.has_value();
  if (RuntimeIsDown(pulled) || (!pulled && !request_.is_new)) return Conclude(pulled);
  call_ = runtime_.InspectImage(request_.image, [this, pulled](Result<ImageState> state) {
    if (!state) return Conclude(pulled ? Forward(state) : pulled);
    state_ = *std::move(state);
    Judge(pulled);
  });
}

void Fetch::Judge(const Result<>& pulled) {
  using Stage = ImageState::Stage;
  if (const Result<> usable = CheckUsable(state_, request_.proc); !usable) {
    cause_ = Cause::kFinal;
    return Conclude(usable);
  }
  if (!pulled || state_.stage == Stage::kUnpacked) return Conclude(pulled);
  if (state_.stage == Stage::kPacked) return Unpack();
  Conclude(Invalid("containerd lacks the image, or a layer of it, just after its pull"));
}

void Fetch::Unpack() {
  unpacks_ = true;
  call_ = runtime_.UnpackImage(request_.image, download_->Lease(), [this](const Result<>& unpacked) {
    Conclude(unpacked ? unpacked : unpacked.error().In("cannot unpack it"));
  });
}

void Fetch::Sample() {
  download_->Measure(/*pulled=*/false, [this](const Result<std::optional<Extent>>& extent) {
    const bool known = extent && *extent;
    if (known) {
      advanced_ |= on_extent_(**extent);
      if (const Result<> space = CheckDiskSpaceFor(**extent); !space) {
        if ((*extent)->disk_bytes > kNearItsEndBytes || had_grace_) return CloseForLackOfSpace(space);
        had_grace_ = true;
        sample_wait_ = kSampleWaitMax;
      }
    }
    sample_wait_ = std::min(2 * sample_wait_, known ? kSampleWaitMax : kBlindWaitMax);
    sampler_.SetAfter(sample_wait_);
  });
}

// An image that takes no new space is not to blame for a full disk.
Result<> Fetch::CheckDiskSpaceFor(const Extent& extent) const {
  if (extent.total_bytes == 0 && !unpacks_ && !request_.lacked_space && !request_.was_transferred) return {};
  return CheckDiskSpace(extent, request_.free_disk_percent);
}

void Fetch::Conclude(const Result<>& outcome) {
  sampler_.Cancel();
  if (RuntimeIsDown(outcome)) return End(outcome);
  if (const Cause known = outcome ? Cause::kOther : runtime_.CauseOf(outcome.error()); known != Cause::kOther)
    cause_ = known;
  download_->Measure(outcome.has_value(), [this, outcome](const Result<std::optional<Extent>>& extent) {
    if (!extent) advanced_ = true;  // Unknown, so nothing is thrown away.
    if (!extent || !*extent) return Close(outcome);
    advanced_ |= on_extent_(**extent);
    if (!outcome && cause_ != Cause::kDiskSpace) return Close(outcome);
    // Only now is it known what the layers unpack to.
    if (const Result<> space = CheckDiskSpaceFor(**extent); !space) return CloseForLackOfSpace(space);
    Close(outcome ? outcome : outcome.error().In("not enough disk space to unpack it"));
  });
}

void Fetch::CloseForLackOfSpace(const Result<>& shortage) {
  cause_ = Cause::kDiskSpace;
  Close(shortage);
}

void Fetch::Close(const Result<>& outcome) {
  using Outcome = Download::Outcome;
  call_.reset();
  // A retry would find the image present.
  if (cause_ == Cause::kDiskSpace && has_name_ && !MayRemove()) cause_ = Cause::kFinal;
  const bool abandons = cause_ == Cause::kDiskSpace || cause_ == Cause::kFinal;
  Outcome ended_as = advanced_ ? Outcome::kAdvanced : Outcome::kFruitless;
  if (abandons) ended_as = Outcome::kAbandoned;
  if (outcome) ended_as = Outcome::kComplete;
  const auto close = [this, ended_as, outcome] {
    download_->Close(ended_as, outcome ? "" : outcome.error().message, [this, outcome] { End(outcome); });
  };
  if (!abandons || !MayRemove()) return close();
  // The kubelet would take the name for an image that is ready. The failure stands whatever comes of this.
  call_ = runtime_.RemoveImage(request_.image, {}, [this, close](const Result<bool>& removed) {
    if (!removed && has_name_) cause_ = Cause::kFinal;
    close();
  });
}

void Fetch::End(const Result<>& outcome) {
  std::exchange(done_, nullptr)(outcome ? Result<ImageState>(state_) : Forward(outcome));
}

}  // namespace edgejobs::pull
