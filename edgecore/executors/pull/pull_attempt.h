#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/protocol/progress.h"
#include "edgecore/executors/pull/transfer.h"

namespace edgejobs::pull {

// What is to become of one image.
struct ImageGoal {
  std::string image;   // As NormalizeImage gives it.
  std::string digest;  // If any, what its tag must stand for.
  bool always = false;
  bool pin = false;
  bool remove = false;
  std::vector<std::string> wanted;  // For a removal: the images that must stay.
  bool may_stay = false;  // For a removal: an image that is in use or wanted is kept, and that is no failure.
  // The image was new, and an earlier attempt stopped for lack of space. containerd may finish a pull that is
  // cancelled at its very end, so an image that is there now still has to pass the check.
  bool lacked_space = false;
  std::vector<std::string> keys;  // If any, one of them must have signed it.
};

// What a pull must know of the device.
struct DeviceSettings {
  int64_t min_free_disk_percent = -1;  // Negative if it is not set.
  std::string proc;
  Backoff runtime_backoff;
  TransferChannel* transfers = nullptr;  // Set if the agent moves the bytes itself.
  TransferSettings helper;
};

// One try at an image's goal. An image that is there as wanted is not pulled. An error holds none of the
// credentials' secrets. Destroying it cancels the work.
class PullAttempt {
 public:
  // Writes the digest, the bytes, the pin and any remark into `record`, and calls `on_bytes` when the bytes
  // have changed. `done` may destroy the attempt.
  PullAttempt(EventLoop& loop, Runtime& runtime, DeviceSettings device, ImageGoal goal,
              protocol::RegistryCredentials credentials, protocol::ImageRecord& record,
              std::function<void()> on_bytes, Runtime::Done<void> done);

  const protocol::RegistryCredentials& RegistryCredentials() const { return credentials_; }
  // Whether the runtime was up long enough to be asked for the pull.
  bool ReachedPull() const { return fetch_ || transfer_ || has_asked_registry_; }
  // Whether more of the image has arrived than in any attempt before. A layer that fails at the same place
  // each time advances only once.
  bool Advanced() const { return record_.bytes > bytes_before_; }
  // Whether the runtime went down after the attempt began. Any of its calls may have been the cause.
  bool SawCrash() const { return ReachedPull() || runtime_.Crashes() != crashes_before_; }
  FailureCause CauseOfFailure() const;
  // Whether the latest permit forbids it to go on.
  bool IsForbidden() const { return transfer_ && transfer_->IsForbidden(); }
  void OnPermit() {
    if (transfer_) transfer_->OnPermit();
  }
  bool NewImageLackedSpace() const { return fetch_ && fetch_->NewImageLackedSpace(); }

 private:
  void Remove();
  void FindSignedDigest();
  void Verify(const std::string& present_digest);
  void OnVerified(const PullReport& report);
  void Begin();
  void CheckTag();
  void Obtain(bool even_if_present);
  bool IsUsable(const ImageState& state) const;
  void Use(const ImageState& state);
  void StartDownload(FetchRequest request);
  void OnTransferred(FetchRequest request, const std::string& digest);
  void StartFetch(FetchRequest request);
  void CountFetchedBytes();
  void StopFetchOfLayers();
  void OnFetched(const Result<ImageState>& fetched);
  void NotePlatform(const ImageState& state);
  bool NoteExtent(const Extent& extent);
  void DropLeftovers(Download::Outcome outcome, std::function<void()> next);
  void Tag();
  void ReadDigest();
  void Pin();
  void SyncPins();
  void End(Result<> outcome);

  EventLoop& loop_;
  Runtime& runtime_;
  DeviceSettings device_;
  ImageGoal goal_;
  std::string source_;  // What to pull: the image, or its repository with the goal's digest.
  protocol::RegistryCredentials credentials_;
  protocol::ImageRecord& record_;
  int64_t bytes_before_;
  int64_t crashes_before_;
  std::function<void()> on_bytes_;
  Runtime::Done<void> done_;
  Timer stop_fetch_;
  FetchRequest transferred_;
  FailureCause cause_ = FailureCause::kOther;  // Of a failure before any download.
  std::optional<Coprocess> verifier_;
  bool has_asked_registry_ = false;
  int64_t fetched_bytes_ = 0;  // By the runtime, after a transfer.
  std::optional<Transfer> transfer_;
  std::optional<Fetch> fetch_;
  std::unique_ptr<Download> leftovers_;
  std::unique_ptr<Pending> call_;
};

}  // namespace edgejobs::pull
