#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <deque>
#include "common/protocol/task_spec.h"
#include "edgecore/executors/pull/action.h"
#include "edgecore/executors/pull/limiter.h"
#include "edgecore/executors/pull/pull_attempt.h"
#include "edgecore/executors/pull/usage.h"

namespace edgejobs::pull {

// How often a registry may answer one image's pull with HTTP 429 before that counts as a failure. With the
// usual waits this takes about six hours, so the job's timeout comes first.
inline constexpr int kRateLimitsForgivenMax = 80;

// The state of the connection to the broker, which shows whether the device has a network.
struct Connectivity {
  bool up = true;
  int64_t changes = 0;
};

// All that it refers to must outlive the pull.
struct PullContext {
  EventLoop& loop;
  Runtime& runtime;
  PullLimiter& limiter;
  ByteMeter& meter;
  const Connectivity& connectivity;
  Backoff retry_backoff;
  DeviceSettings device;
  std::shared_ptr<TransferChannel> transfers;  // Set if the agent moves the bytes itself.
  std::vector<std::vector<std::string>> keys;  // If set, for each image, as in its ImageGoal.
};

// Gets a task's images onto the node, and then removes those that it names for that, or prunes. Each image
// has its own 1 + retry_times attempts, and one that fails does not stop the others. The verdict lists every
// image, in the task's order.
class Pull final : public Action, private PullLimiter::Job {
 public:
  // Is told an image's record whenever that has changed. It must not destroy the action.
  using OnRecord = std::function<void(const protocol::ImageRecord&)>;

  // `earlier` is what the run had recorded before a restart.
  Pull(const PullContext& context, const protocol::TaskSpec& spec, protocol::RegistryCredentials credentials,
       OnVerdict done, const std::vector<protocol::ImageRecord>& earlier = {}, OnRecord on_record = {},
       OnWait on_wait = {});
  ~Pull() override;

  void RenewCredentials(const protocol::RegistryCredentials& credentials) override;
  void Permit(const runner::PermitDownload& permit) override;

 private:
  struct Image {
    protocol::ImageRecord record;
    ImageGoal goal;
    Instant due;  // For its next attempt. kNever during one, and after the last.
    std::unique_ptr<PullAttempt> attempt;
    int64_t failures = 0;
    int outages = 0;
    int crashes = 0;
    int rate_limits = 0;
    std::string waits_for;             // From a failure that used up no retry, until the pull makes progress.
    int64_t connectivity_changes = 0;  // When its last attempt began.
    bool awaits_connectivity = false;
    bool awaits_permit = false;
  };

  size_t PullsRunning() const override;
  Instant NextPullDue() const override;
  void StartPull() override;

  void FollowPermit();
  void TellWait();
  void FinishIfDone();
  void ListOldImages();
  Instant DueOf(const Image& image) const;
  size_t NextDue() const;
  void Report(size_t place) const;
  void SetWait(size_t place, std::string text);
  protocol::RegistryCredentials CredentialsFor(size_t place) const;
  void OnAttemptEnded(size_t place, const Result<>& outcome);
  std::optional<Duration> WaitBeforeRetry(size_t place, const Error& error);
  std::optional<Duration> CountFailure(Image& image, const Error& error);
  runner::Verdict Conclude() const;

  PullContext context_;
  const protocol::TaskSpec spec_;
  protocol::RegistryCredentials credentials_;
  OnVerdict done_;
  OnRecord on_record_;
  OnWait on_wait_;
  std::deque<Image> images_;
  bool must_prune_;
  bool lacks_signature_ = false;
  std::string prune_failure_;
  std::unique_ptr<Pending> listing_;
  Random random_;
  Timer finish_;
  Timer follow_permit_;
  Timer list_again_;
};

}  // namespace edgejobs::pull
