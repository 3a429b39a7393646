#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/crypto/keys.h"
#include "edgecore/executors/executor.h"
#include "edgecore/executors/pull/check.h"
#include "edgecore/executors/pull/pin_keeper.h"
#include "edgecore/executors/pull/pull.h"

namespace edgejobs::pull {

struct Settings {
  CheckSettings check;
  int64_t parallel_pulls = 4;
  Backoff retry_backoff{1s, 30s};
  int64_t min_free_disk_percent = -1;  // Negative if it is not set.
  Duration pin_interval = 60s;
  std::string pre_pull_refusal;  // If set, why no pre-pull can succeed on this node.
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
  // Starts a Check or a Pull as part of another executor's action. Its events go to `on_event`.
  void StartFor(const OnEvent& on_event, const runner::Start& start);
  // Whether the broker is in reach. It is taken to be until this says otherwise.
  void SetLink(bool up);

 private:
  std::unique_ptr<Action> Begin(const runner::Start& start, const OnEvent& on_event, OnVerdict done);

  EventLoop& loop_;
  Runtime& runtime_;
  Settings settings_;
  PrivateKey node_key_;
  OnEvent on_event_;
  Uplink uplink_;
  PullSlots slots_;
  ByteMeter meter_;
  PinKeeper pins_;
  std::map<runner::RunKey, std::unique_ptr<Action>> running_;
};

}  // namespace edgejobs::pull
