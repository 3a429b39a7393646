#pragma once

#include <deque>
#include <map>

#include "broker-bridge/core/engine.h"

#include "common/base/invariant.h"
#include "tests/simulation/parts/broker.h"
#include "tests/simulation/parts/watches.h"

namespace edgejobs::simulation {

// One life of a leading bridge: the production engine, in a host that does what broker-bridge/host/ does.
class Bridge {
 public:
  Bridge(World& world, size_t number);

  // Another takes over in a while, unless one is running.
  void Crash();
  void Freeze(Duration duration) { process_.Freeze(duration); }
  void CutOff(Duration duration) { link_.Cut(duration); }
  // What arrives from the broker waits unread for a while.
  void FallBehind(Duration duration);
  void JumpClock() { process_.JumpClock(); }
  // Reads the fleet directory again.
  void ReloadKeys();
  void ShowDeliverable();
  void Relist() { watches_.Relist(); }

  bool IsAlive() const { return process_.IsAlive(); }
  bool IsIdle() const {
    return link_.IsUp() && api_server_up_ && engine_.IsIdle() && unread_.empty() && !watches_secret_;
  }

 private:
  // The engine, which will advance once the events of this moment are in.
  core::Engine& Tell();
  void Advance();
  core::Credit Credit() const;
  void ReadKeys();

  void OnApiServer(bool up);
  void OnBroker(bool up);
  void OnPacket(const Packet& packet);
  void CatchUp();
  void Take(const Packet& packet);
  // In place of protocol::Decode, to show the checks what the engine hears.
  tl::expected<protocol::Message, protocol::Rejection> Decode(std::string_view topic,
                                                              std::string_view payload,
                                                              std::span<const PublicKey> senders);
  void On(const JobVersion& job);
  void On(const JobGone& gone);
  void On(const PlanVersion& plan);
  void On(const PlanGone& gone);
  void On(const api::EdgeNodeSnapshot& edge_node);
  void On(const EdgeNodeGone& gone);
  void On(const api::Revocation& revocation);
  void On(const RevocationGone& gone);
  void On(const Secret& secret);
  void On(api::NodeSetInfo node_set);
  void On(const NodeSetGone& gone) { Tell().OnNodeSetDeleted(gone.name); }
  // What the engine is told of a job. Only a sabotage changes it.
  api::JobSnapshot Read(const JobVersion& job);
  void OnWritten(const core::JobRequest& request, const Result<JobVersion>& reply);
  void ShowSecret();
  void SendTooEarly(const core::WriteStatus& write);

  void Perform(core::Send send);
  void Perform(const core::ClearTask& clear);
  void Perform(core::SweepTasks);
  void Perform(core::WriteStatus write);
  void Perform(const core::CreateNodeSet& create);
  void Perform(const core::ReadNodeSets& read);
  void Perform(const core::DeleteNodeSet& deletion);
  void Perform(const core::AnnotateJob& annotate);
  void Perform(const core::ReadJob& read);
  void Perform(const core::PatchEdgeNode& patch);
  void Perform(const core::WatchSecret& watch);
  void Perform(const core::UnwatchSecret& /*unwatch*/) { watches_secret_ = false; }
  void Perform(const core::WatchDeliverables& watch) {
    deliverables_ = watch.kind;
    ShowDeliverable();
  }
  void Perform(const core::UnwatchDeliverables& /*unwatch*/) { deliverables_.reset(); }
  void Perform(const core::CreateEvent& create);
  void Perform(core::EventResult /*result*/) {}
  void Perform(const log::Line& line);
  // Nothing in this world leads to these.
  void Perform(const core::IssueJoinFile& /*issue*/) { Invariant(false, "no device here has a token"); }
  void Perform(const core::WriteEnrollment& /*write*/) { Invariant(false, "no device here has a token"); }
  void Perform(const core::PublishRevocations& /*publish*/) { Invariant(false, "this broker has no plugin"); }
  void Perform(const core::PatchJob& /*patch*/) { Invariant(false, "no job here is KubeEdge's"); }
  void Perform(const core::IssueCertificate& /*issue*/) {
    Invariant(false, "no node here has a certificate");
  }
  void Perform(const core::ResolveDigests& resolve);
  void Perform(const core::DeleteJob& deletion);
  template <std::derived_from<core::PlanRequest> Request>
  void Perform(const Request& request);

  World& world_;
  Process process_;
  core::Engine engine_;
  Link link_;
  Watches watches_;
  std::deque<Packet> unread_;
  Instant behind_until_;
  bool advance_due_ = false;
  bool api_server_up_ = false;
  bool broker_up_ = false;
  Secret secret_;
  bool watches_secret_ = false;
  std::optional<core::DeliverableKind> deliverables_;  // Those that it watches.
  std::map<std::string, std::string> uids_by_name_;    // For Sabotage::kIdentifyByName.
  std::map<protocol::JobRef, protocol::RunRef> runs_;  // For Sabotage::kIdentifyByNumber.
  // For Sabotage::kGoAheadBeforeWrite, by run and node.
  std::map<std::pair<protocol::RunRef, std::string>, std::string> latest_nonces_;
};

}  // namespace edgejobs::simulation
