#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::pull {

struct FetchRequest {
  std::string image;
  protocol::RegistryCredentials credentials;
  bool only_unpack = false;       // The node has all of its layers.
  bool is_new = false;            // The node lacks the name, so a failure must not leave it behind.
  bool lacked_space = false;      // See ImageGoal.
  bool was_transferred = false;   // The agent has just brought its layers.
  bool needs_every_blob = false;  // For a transfer: neither a patch nor a snapshot will do.
  int64_t free_disk_percent = 0;
  std::string proc;
};

// A registry may quote what it was sent, and the runtime passes that on.
std::string WithoutSecrets(std::string text, const protocol::RegistryCredentials& credentials);

// Fails unless a container can start from the image once it is unpacked.
Result<> CheckUsable(const ImageState& image, const std::string& proc);

// Has the runtime download and unpack one image, and watches its progress and the disk meanwhile. As the
// kubelet does, it tries each credential until one works, and pulls anonymously only if it has none.
// Destroying it cancels the pull, and keeps what has arrived for the next.
class Fetch {
 public:
  // `on_extent` gives whether the download has come further than ever. `done` may destroy the fetch.
  Fetch(EventLoop& loop, Runtime& runtime, FetchRequest request, std::function<bool(const Extent&)> on_extent,
        Runtime::Done<ImageState> done);

  FailureCause CauseOfFailure() const { return cause_; }
  bool NewImageLackedSpace() const { return request_.is_new && cause_ == Cause::kDiskSpace; }

 private:
  using Cause = FailureCause;

  void PullWith(size_t credential);
  void OnPulled(const Result<>& pulled);
  void Judge(const Result<>& pulled);
  void Unpack();
  void Sample();
  Result<> CheckDiskSpaceFor(const Extent& extent) const;
  void Conclude(const Result<>& outcome);
  bool MayRemove() const { return request_.is_new && !state_.has_other_tags; }
  void CloseForLackOfSpace(const Result<>& shortage);
  void Close(const Result<>& outcome);
  void End(const Result<>& outcome);

  Runtime& runtime_;
  FetchRequest request_;
  std::function<bool(const Extent&)> on_extent_;
  Runtime::Done<ImageState> done_;
  std::vector<std::string> errors_;  // Each only once.
  ImageState state_;                 // After the pull.
  bool advanced_ = false;
  bool has_name_ = false;  // The runtime has ended the pull, and lists the image.
  bool unpacks_ = false;
  bool had_grace_ = false;
  Cause cause_ = Cause::kOther;
  Duration sample_wait_;
  Timer sampler_;
  std::unique_ptr<Download> download_;
  std::unique_ptr<Pending> call_;
};

}  // namespace edgejobs::pull
