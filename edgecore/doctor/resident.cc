#include "edgecore/doctor/resident.h"

#include "common/base/log.h"
#include "common/base/version.h"
#include "edgecore/doctor/redaction.h"
#include "edgecore/doctor/runs.h"
#include "edgecore/host/architecture.h"
#include "edgecore/host/footprint.h"

namespace edgejobs::doctor {

Resident::Resident(EventLoop& loop, const edgecore::AgentSettings& settings, Patient patient,
                   std::function<void()> on_round_ended)
    : loop_(loop),
      patient_(std::move(patient)),
      on_round_ended_(std::move(on_round_ended)),
      device_{.join_path = settings.join_path,
              .join_digest = settings.join_digest,
              .state_folder = settings.state_folder,
              .disk_percent = settings.actions.check.disk_percent,
              .agent_runs = true} {}

const Findings* Resident::Examine(int64_t round) {
  if (round <= rounds_ended_) return &findings_;
  BeginRound();
  return nullptr;
}

void Resident::OnEcho(const protocol::Echo& echo) {
  if (link_checks_) link_checks_->OnEcho(echo);
}

void Resident::BeginRound() {
  if (examination_) return;
  Device device = device_;
  device.join = patient_.join;
  device.join->broker.certificate_pem = patient_.runner.CertificatePem();
  examination_.emplace(loop_, patient_.runtime, device,
                       [this](Findings findings, const std::vector<std::string>& /*reachable*/) {
                         of_device_ = std::move(findings);
                         EndRoundIfComplete();
                       });
  link_checks_.emplace(loop_, patient_.join, patient_.uplink, [this](Findings findings) {
    of_link_ = std::move(findings);
    EndRoundIfComplete();
  });
}

void Resident::EndRoundIfComplete() {
  if (!of_device_ || !of_link_) return;
  findings_ = {kAgent.Ok(fmt::format("{} runs on {}", Version(), edgecore::kArchitecture))};
  Append(findings_, *std::exchange(of_device_, std::nullopt));
  Append(findings_, *std::exchange(of_link_, std::nullopt));
  PreferRestart(findings_, patient_.join.node);
  examination_.reset();
  link_checks_.reset();
  ++rounds_ended_;
  on_round_ended_();
  edgecore::ReleaseFreeMemory();
}

protocol::Diagnosis Resident::LatestDiagnosis(std::string nonce) const {
  protocol::Diagnosis diagnosis{std::move(nonce), findings_,
                                ListRuns(patient_.runner.Runs(), device_.state_folder, AgentState::kRunning),
                                log::Recent()};
  Redact(diagnosis, patient_.join);
  return diagnosis;
}

}  // namespace edgejobs::doctor
