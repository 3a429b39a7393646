#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/async/event_loop.h"
#include "common/crypto/keys.h"
#include "edgecore/executors/executor.h"
#include "edgecore/executors/pull/check.h"
#include "edgecore/executors/pull/pull.h"
#include "edgecore/executors/pull/runtime.h"
#include "edgecore/executors/pull/signed_images.h"

namespace edgejobs::pull {

// Lets pins follow the tags that others move, such as a pod with `imagePullPolicy: Always`. It looks at an
// interval from the agent's start, and rests once the node has no pin.
class PinKeeper {
 public:
  PinKeeper(EventLoop& loop, Runtime& runtime, Duration interval)
      : runtime_(runtime), interval_(interval), timer_(loop, [this] { Sync(); }) {
    Wake();
  }

  // Call it when a job may have pinned an image.
  void Wake() { timer_.SetAfter(interval_); }

 private:
  void Sync();

  Runtime& runtime_;
  Duration interval_;
  Timer timer_;
  std::unique_ptr<Pending> call_;
  int crashes_ = 0;  // In a row.
};

struct Settings {
  CheckSettings check;
  int64_t parallel_pulls = 4;
  Backoff retry_backoff{1s, 30s};
  int64_t min_free_disk_percent = -1;  // Negative if it is not set.
  Duration pin_interval = 60s;
  std::string pre_pull_refusal;  // If set, why no pre-pull can succeed on this node.
  TransferSettings transfer;
  SignedImages signed_images;
};

// Runs the actions of pre-pulls: Check and Pull. Credentials are unsealed here, and live only as long as
// their action.
class PullExecutor final : public edgecore::Executor {
 public:
  PullExecutor(EventLoop& loop, Runtime& runtime, Settings settings, const PrivateKey& node_key,
               OnEvent on_event);

  void Start(const runner::Start& start) override { StartFor(on_event_, start); }
  void RenewCredentials(const runner::RenewCredentials& renewal) override;
  void Stop(const runner::Stop& stop) override;
  // These two are for any executor's pulls.
  void Permit(const runner::PermitDownload& permit);
  void Share(const runner::Share& share) { sharer_.Share(share); }

  // Starts a Check or a Pull as part of another executor's action. Its events go to `on_event`.
  void StartFor(const OnEvent& on_event, const runner::Start& start);
  // Whether the broker is in reach. It is taken to be until this says otherwise.
  void SetConnected(bool up);

 private:
  std::unique_ptr<Action> Begin(const runner::Start& start, const OnEvent& on_event, OnVerdict done);

  EventLoop& loop_;
  Runtime& runtime_;
  Settings settings_;
  PrivateKey node_key_;
  OnEvent on_event_;
  Connectivity connectivity_;
  PullLimiter limiter_;
  ByteMeter meter_;
  PinKeeper pins_;
  Sharer sharer_{loop_, runtime_, settings_.transfer, node_key_, on_event_};
  std::map<runner::RunKey, std::unique_ptr<Action>> running_;
};

}  // namespace edgejobs::pull
