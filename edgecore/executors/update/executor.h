#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>

#include "common/async/worker.h"
#include "common/base/result.h"
#include "common/protocol/messages.h"
#include "edgecore/executors/pull/executor.h"
#include "edgecore/executors/update/steps.h"

namespace edgejobs::update {

// Proves that the bridge hears this agent now, and is heard. Safe from any thread, for one Reach at a time.
class BridgeProbe {
 public:
  explicit BridgeProbe(std::function<void(protocol::Challenge)> send) : send_(std::move(send)) {}

  // Sends a fresh nonce again and again, until its echo comes.
  Result<> Reach(Duration timeout, const std::stop_token& stop);
  void OnEcho(const protocol::Echo& echo);
  // Why the connection to the broker is down, or nothing. A failed Reach gives the latest.
  void SetConnectionFailure(std::string failure);

 private:
  std::function<void(protocol::Challenge)> send_;
  std::mutex mutex_;
  std::condition_variable_any echoed_;
  std::string awaited_;             // Guarded by mutex_.
  std::string connection_failure_;  // Guarded by mutex_.
};

// Runs the actions of upgrades and config changes, and the health checks and logs of their targets.
class UpdateExecutor final : public edgecore::Executor {
 public:
  struct Callbacks {
    OnEvent on_event;
    std::function<void(protocol::Body)> send;
    std::function<std::string()> connection_failure;  // Why the broker is out of reach, or nothing.
    std::function<void()> restart;                    // End the agent with launcher::kExitRestart.
  };

  // `pull_executor` does the parts of Check that a pre-pull has too: the check items and the pull.
  UpdateExecutor(EventLoop& loop, DeviceContext device, pull::PullExecutor& pull_executor,
                 Callbacks callbacks);

  void Start(const runner::Start& start) override;
  void RenewCredentials(const runner::RenewCredentials& renewal) override;
  void Stop(const runner::Stop& stop) override;
  void CheckHealth(const runner::CheckHealth& check);
  // For a request that has `logs`. `own_log` is that of the target `self`.
  void SendLogs(const protocol::Diagnose& request, std::vector<std::string> own_log);

  void OnEcho(const protocol::Echo& echo) { probe_.OnEcho(echo); }

  // Call it at the start, before any action, and whenever a change has ended.
  void CleanUpWorkspaces(const std::vector<protocol::TaskResult>& open);

 private:
  struct Running {
    runner::Start start;
    Plan plan;
    std::stop_source stop;
  };

  void StartPart(const runner::Start& part);
  void OnPartEnded(Running& running, const runner::ActionEnded& ended);
  void OnPlanned(Running& running, Plan plan);
  void Queue(const Running& running, std::function<StepResult(const std::stop_token&)> step);
  void End(const runner::RunKey& run, StepResult result);

  DeviceContext device_;
  pull::PullExecutor& pull_executor_;
  Callbacks callbacks_;
  CallbackGuard guard_;
  BridgeProbe probe_;
  std::map<runner::RunKey, Running> running_;
  // Last, so that their threads end before anything that they use.
  Worker steps_;
  Worker health_checks_;
  Worker logs_;
};

}  // namespace edgejobs::update
