#pragma once

#include <map>

#include "common/async/worker.h"
#include "edgecore/executors/pull/executor.h"
#include "edgecore/executors/update/bridge_probe.h"
#include "edgecore/executors/update/steps.h"

namespace edgejobs::update {

// Carries out the runner's effects for upgrades and config changes, and its health checks. Only for use on
// the loop's thread. Its callbacks come on the loop, and never from inside a Start.
class UpdateExecutor {
 public:
  struct Callbacks {
    std::function<void(runner::Event)> on_event;
    std::function<void(protocol::Body)> send;
    std::function<std::string()> link_trouble;  // Why the broker is out of reach, or nothing.
    std::function<void()> restart;              // End the agent with launcher::kExitRestart.
  };

  // `performer` does the parts of Check that a pre-pull has too: the check items and the pull.
  UpdateExecutor(EventLoop& loop, Node node, pull::PullExecutor& performer, Callbacks callbacks);

  void Start(const runner::Start& start);
  void RenewCredentials(const runner::RenewCredentials& renewal);
  void Stop(const runner::Stop& stop);
  void CheckHealth(const runner::CheckHealth& check);

  // Every event of the performer must come here. Those that are not about a change are passed on.
  void OnPerformerEvent(runner::Event event);
  void OnEcho(const protocol::Echo& echo) { probe_.OnEcho(echo); }

  // Call it at the start, before any action, and whenever a change has ended.
  void TidyUp(const std::vector<protocol::TaskResult>& open);

 private:
  struct Running {
    runner::Start start;
    std::string image;
    std::stop_source stop;
  };

  void OnPartEnded(Running& running, const runner::ActionEnded& ended);
  void OnPlanned(Running& running, Plan plan);
  void Queue(const Running& running, std::function<Ending(const std::stop_token&)> step);
  void End(const runner::RunKey& run, Ending ending);

  Node node_;
  pull::PullExecutor& pull_executor_;
  Callbacks callbacks_;
  BridgeProbe probe_;
  std::map<runner::RunKey, Running> running_;
  // Last, so that their threads end before anything that they use.
  Worker steps_;
  Worker health_checks_;
};

}  // namespace edgejobs::update
