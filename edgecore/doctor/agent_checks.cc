#include "edgecore/doctor/agent_checks.h"

#include "common/base/heap.h"
#include "common/base/log.h"
#include "common/base/version.h"
#include "edgecore/doctor/redaction.h"
#include "edgecore/doctor/run_list.h"
#include "edgecore/host/process.h"
#include "edgecore/host/trust_file.h"

namespace edgejobs::doctor {

AgentChecks::AgentChecks(EventLoop& loop, const edgecore::AgentSettings& settings, AgentParts agent,
                         std::function<void()> on_round_ended)
    : loop_(loop),
      agent_(std::move(agent)),
      on_round_ended_(std::move(on_round_ended)),
      device_{.join_path = settings.join_path,
              .join_digest = settings.join_digest,
              .state_directory = settings.state_directory,
              .disk_percent = settings.actions.check.disk_percent,
              .agent_runs = true} {}

const Findings* AgentChecks::FindingsOf(int64_t round) {
  if (round <= rounds_ended_) return &findings_;
  BeginRound();
  return nullptr;
}

void AgentChecks::OnEcho(const protocol::Echo& echo) {
  if (broker_checks_) broker_checks_->OnEcho(echo);
}

void AgentChecks::BeginRound() {
  if (device_checks_) return;
  DeviceSetup device = device_;
  device.join = agent_.join;
  edgecore::UseCertificate(agent_.runner.Certificate(), device.join->broker);
  device_checks_.emplace(loop_, worker_, agent_.runtime, device,
                         [this](Findings findings, const std::vector<std::string>& /*reachable*/) {
                           of_device_ = std::move(findings);
                           EndRoundIfComplete();
                         });
  broker_checks_.emplace(loop_, agent_.join, agent_.connection, [this](Findings findings) {
    of_broker_ = std::move(findings);
    EndRoundIfComplete();
  });
}

void AgentChecks::EndRoundIfComplete() {
  if (!of_device_ || !of_broker_) return;
  findings_ = {kAgent.Ok(fmt::format("{} runs on {}", Version(), edgecore::kArchitecture))};
  Append(findings_, *std::exchange(of_device_, std::nullopt));
  Append(findings_, *std::exchange(of_broker_, std::nullopt));
  PreferRestart(findings_);
  device_checks_.reset();
  broker_checks_.reset();
  ++rounds_ended_;
  on_round_ended_();
  ReleaseFreeMemory();
}

protocol::Diagnosis AgentChecks::LatestDiagnosis(std::string nonce) const {
  protocol::Diagnosis diagnosis{std::move(nonce), ToProtocol(findings_),
                                ListRuns(agent_.runner.Runs(), device_.state_directory, AgentState::kRunning),
                                log::Recent()};
  Redact(diagnosis, agent_.join);
  return diagnosis;
}

}  // namespace edgejobs::doctor
