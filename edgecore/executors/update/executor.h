#pragma once

#include <map>

#include "common/async/worker.h"
#include "edgecore/executors/pull/executor.h"
#include "edgecore/executors/update/bridge_probe.h"
#include "edgecore/executors/update/steps.h"

namespace edgejobs::update {

// Runs the actions of upgrades and config changes, and the health checks of their targets.
class UpdateExecutor final : public edgecore::Executor {
 public:
  struct Callbacks {
    OnEvent on_event;
    std::function<void(protocol::Body)> send;
    std::function<std::string()> link_trouble;  // Why the broker is out of reach, or nothing.
    std::function<void()> restart;              // End the agent with launcher::kExitRestart.
  };

  // `pull_executor` does the parts of Check that a pre-pull has too: the check items and the pull.
  UpdateExecutor(EventLoop& loop, Node node, pull::PullExecutor& pull_executor, Callbacks callbacks);

  void Start(const runner::Start& start) override;
  void RenewCredentials(const runner::RenewCredentials& renewal) override;
  void Stop(const runner::Stop& stop) override;
  void CheckHealth(const runner::CheckHealth& check);

  void OnEcho(const protocol::Echo& echo) { probe_.OnEcho(echo); }

  // Call it at the start, before any action, and whenever a change has ended.
  void TidyUp(const std::vector<protocol::TaskResult>& open);

 private:
  struct Running {
    runner::Start start;
    std::string image;
    std::stop_source stop;
  };

  void StartPart(const runner::Start& part);
  void OnPartEnded(Running& running, const runner::ActionEnded& ended);
  void OnPlanned(Running& running, Plan plan);
  void Queue(const Running& running, std::function<Ending(const std::stop_token&)> step);
  void End(const runner::RunKey& run, Ending ending);

  Node node_;
  pull::PullExecutor& pull_executor_;
  Callbacks callbacks_;
  CallbackGuard guard_;
  BridgeProbe probe_;
  std::map<runner::RunKey, Running> running_;
  // Last, so that their threads end before anything that they use.
  Worker steps_;
  Worker health_checks_;
};

}  // namespace edgejobs::update
