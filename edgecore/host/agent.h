#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/enroll/join_file.h"
#include "common/mqtt/client.h"
#include "common/mqtt/rejection_log.h"
#include "edgecore/containerd/client.h"
#include "edgecore/control/socket.h"
#include "edgecore/doctor/agent_checks.h"
#include "edgecore/executors/pull/executor.h"
#include "edgecore/executors/update/executor.h"
#include "edgecore/host/inventory_taker.h"
#include "edgecore/host/options.h"
#include "edgecore/host/trust_file.h"
#include "edgecore/journal/journal.h"
#include "edgecore/runner/runner.h"

namespace edgejobs::edgecore {

// The runner's host: it turns what happens at the broker and in the actions into events, and performs the
// effects. Destroying it stops all work at once; the journal resumes it at the next start.
class Agent {
 public:
  // Needs neither the broker nor containerd to be up.
  static Result<std::unique_ptr<Agent>> Start(EventLoop& loop, JoinFile join, const AgentSettings& settings);

  // Whether it stopped the loop so that the launcher would start an agent again.
  bool WantsRestart() const { return wants_restart_; }

 private:
  Agent(EventLoop& loop, JoinFile join, const AgentSettings& settings, journal::Journal journal,
        runner::Memory memory);

  Result<> Connect();
  void OnMessage(const mqtt::Publication& publication);
  mqtt::Publication ToPublication(protocol::Body body) const;
  Executor& ExecutorOf(protocol::Kind kind);

  void Handle(runner::Event event);
  void Step(runner::Event event);
  void Perform(const runner::Save& save);
  void Perform(const runner::Archive& archive);
  void Perform(const runner::Recall& recall);
  void Perform(const runner::Start& start) { ExecutorOf(start.run.job.kind).Start(start); }
  void Perform(const runner::RenewCredentials& renewal) {
    ExecutorOf(renewal.kind).RenewCredentials(renewal);
  }
  void Perform(const runner::Stop& stop) { ExecutorOf(stop.kind).Stop(stop); }
  void Perform(const runner::CheckHealth& check) { update_executor_.CheckHealth(check); }
  void Perform(const runner::Send& send);
  void Perform(const runner::SaveTrust& save);
  void Perform(const runner::InspectCertificate& inspect) {
    Step(trust_file_.Inspect(inspect.pem, inspect.authority));
  }
  void Perform(const runner::RejectRenewal& rejection);
  void Perform(runner::Reconnect);
  void Perform(const runner::DeliverEcho& delivery);
  void Perform(runner::CheckSelf) { doctor_.BeginRound(); }
  void Perform(const runner::SendDiagnosis& send);
  void Perform(const runner::SavePlans& save);
  void Perform(const runner::TakeInventory& look) { inventory_taker_.Take(look); }
  void Perform(runner::AbandonInventory) { inventory_taker_.Abandon(); }
  void Perform(const runner::PermitDownload& permit) { pull_executor_.Permit(permit); }
  void Perform(const runner::Share& share) { pull_executor_.Share(share); }
  static void Perform(const log::Line& note) { log::Write(note.level, note.text); }

  EventLoop& loop_;
  const Duration keep_alive_;
  const std::string state_directory_;
  JoinFile join_;
  TrustFile trust_file_;
  journal::Journal journal_;
  runner::Runner runner_;
  std::deque<runner::Effect> effects_;
  mqtt::RejectionLog rejections_{loop_};
  containerd::Client runtime_;
  pull::PullExecutor pull_executor_;
  update::UpdateExecutor update_executor_;
  InventoryTaker inventory_taker_;
  doctor::AgentChecks doctor_;
  bool wants_restart_ = false;
  std::unique_ptr<control::Server> control_;
  Timer wake_;
  Timer trim_heap_;
  std::unique_ptr<mqtt::Client> client_;
};

}  // namespace edgejobs::edgecore
