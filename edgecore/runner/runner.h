#pragma once

#include "edgecore/runner/grant_keeper.h"
#include "edgecore/runner/replay_limits.h"
#include "edgecore/runner/run_table.h"
#include "edgecore/runner/trust.h"

namespace edgejobs::runner {

// A node's side of the protocol, as a state machine that touches no socket, file, clock or thread. It keeps
// the node's presence, and routes every other event to the part that decides it.
//
// The host performs effects in order. If an effect is answered "at once", the host gives the answer to Step
// straight away, and performs what comes back after the effects that are already waiting. It brings no other
// event until none is left. It may crash between any two effects, and then makes a new Runner from its disk.
class Runner {
 public:
  // The unfinished runs of `memory` resume at the first Tick, which is due at once.
  Runner(Settings settings, Memory memory, Random random);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  [[nodiscard]] Effects Step(Event event, Now now);

  // When the next Tick is due, or kNever. Any Step may change it.
  Instant NextWake() const;

  // Call it before each attempt to connect. Gives that attempt's last will, and chooses its certificate.
  protocol::Presence BeginConnection();
  // That of the latest attempt to connect. Its PEM is empty if the node has none.
  const ClientCertificate& Certificate() const { return trust_.Certificate(); }
  // Only a message that one of these has signed may become a Received event.
  const std::vector<PublicKey>& BridgeKeys() const { return trust_.BridgeKeys(); }

  const RunTable& Runs() const { return runs_; }

 private:
  void On(Tick tick);
  void On(Connected connected);
  void On(Disconnected disconnected);
  void On(const Received& received);
  void On(Rejected rejected);
  void On(const TrustSaved& saved) { trust_.On(saved); }
  void On(const CertificateInspected& inspected) { trust_.On(inspected); }
  void On(const HealthChecked& checked) { health_.On(checked); }
  void On(SelfChecked checked) { diagnoses_.On(checked); }
  void On(const PlansSaved& saved) { plans_.On(saved); }
  void On(InventoryTaken taken);
  void On(DownloadChanged changed) { grants_.On(std::move(changed)); }
  void On(SharingChanged changed) { grants_.On(std::move(changed)); }
  void On(auto about_runs) { runs_.On(std::move(about_runs)); }

  void SendPresence();

  const Settings settings_;
  Context context_;
  protocol::Presence presence_;
  Instant presence_due_ = kNever;
  Instant announce_again_at_;
  PlanRecords plans_;
  InventoryKeeper inventory_{context_, settings_.inventory_interval, plans_};
  RunTable runs_;
  GrantKeeper grants_{context_, runs_, settings_.bandwidth_limit};
  Trust trust_;
  HealthQueue health_{context_};
  DiagnosisLimiter diagnoses_{context_};
};

}  // namespace edgejobs::runner
