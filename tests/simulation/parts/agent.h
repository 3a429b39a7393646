#pragma once

#include <deque>
#include <map>

#include "edgecore/runner/runner.h"
#include "tests/simulation/parts/broker.h"
#include "tests/simulation/parts/disk.h"
#include "tests/simulation/parts/downloader.h"

namespace edgejobs::simulation {

class Node;

// One life of edgejobs-edgecore: the production runner, in a host that does what edgecore/host/agent.cc does.
class Agent {
 public:
  Agent(World& world, Node& node, Disk& disk, uint64_t seed);

  void Kill();
  void Confirm();
  void CutOff(Duration duration) { link_.Cut(duration); }
  void JumpClock() { process_.JumpClock(); }

  const std::vector<PublicKey>& TrustedKeys() const { return runner_.BridgeKeys(); }
  bool Serves(const std::string& key, const std::string& blob) const { return downloader_.Serves(key, blob); }
  bool IsAlive() const { return process_.IsAlive(); }
  bool IsIdle() const {
    return IsAlive() && link_.IsUp() && runner_.Runs().OpenCount() == 0 && acting_.empty();
  }

 private:
  void OnPacket(const Packet& packet);
  void Handle(runner::Event event);
  void Step(runner::Event event);
  void Work(const runner::Start& start, int64_t action, Duration left);
  bool HasItsValues(const runner::Start& start);
  runner::Verdict Finish(const runner::Start& start);
  const std::string& Name() const { return process_.Name(); }

  void Perform(const runner::Save& save);
  void Perform(const runner::Archive& archive);
  void Perform(const runner::Recall& recall);
  void Perform(const runner::Start& start);
  void Perform(const runner::RenewCredentials& renewal);
  void Perform(const runner::Stop& stop);
  void Perform(const runner::CheckHealth& check);
  void Perform(const runner::Send& send);
  void Perform(const runner::SaveTrust& save);
  void Perform(const log::Line& note);
  void Perform(const runner::CheckSelf& check);
  void Perform(const runner::SendDiagnosis& send) {
    Perform(runner::Send{protocol::Diagnosis{send.request.nonce}});
  }
  void Perform(const runner::SavePlans& save);
  void Perform(const runner::TakeInventory& look);
  void Perform(runner::AbandonInventory /*abandon*/) { look_.reset(); }
  void Perform(const runner::PermitDownload& permit) { downloader_.Permit(permit); }
  void Perform(const runner::Share& share) { downloader_.Share(share); }
  // Nothing in this world leads to these: no node has a certificate, or upgrades its own agent.
  void Perform(const runner::InspectCertificate& /*inspect*/) {}
  void Perform(const runner::RejectRenewal& /*rejection*/) {}
  void Perform(const runner::Reconnect& /*reconnect*/) {}
  void Perform(const runner::DeliverEcho& /*echo*/) {}

  World& world_;
  Node& node_;
  Disk& disk_;
  Process process_;
  runner::Runner runner_;
  Link link_;
  Downloader downloader_{world_, node_, process_, [this](runner::Event event) { Handle(std::move(event)); }};
  std::deque<runner::Effect> effects_;
  std::map<runner::RunKey, int64_t> acting_;  // The serial number of each run's action.
  int64_t actions_ = 0;
  std::optional<int64_t> look_;                            // The serial number of the look under way.
  std::vector<protocol::TaskResult> sent_;                 // For Sabotage::kNeverResend.
  std::map<protocol::RunRef, std::string> latest_nonces_;  // For Sabotage::kTakeAnyNonce.
};

}  // namespace edgejobs::simulation
