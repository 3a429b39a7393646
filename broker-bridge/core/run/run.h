#pragma once

#include <map>
#include <string>

#include "broker-bridge/core/run/dispatcher.h"
#include "broker-bridge/core/run/gates.h"
#include "broker-bridge/core/run/offline_nodes.h"
#include "broker-bridge/core/run/slots.h"

namespace edgejobs::core {

// The job rules for one run. It starts from any status, new or stored, and works the same from either.
// run.cc moves the run forward; run_results.cc takes in what its nodes report.
class Run {
 public:
  // `policy` is the job's, and may change between calls if OnEdit follows.
  Run(Context& context, Devices& devices, const Policy& policy, const protocol::JobRef& job,
      JobStatus status);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { scope_.devices.turns.Leave(tracker_); }

  StatusTracker& Tracker() { return tracker_; }
  const StatusTracker& Tracker() const { return tracker_; }
  // Whether the node is in progress, or waits at a hold.
  bool HasTask(const std::string& name) const;

  // These two are false if the message told nothing new.
  bool OnResult(const std::string& name, const protocol::TaskResult& result);
  bool OnHealthReport(const std::string& name, const protocol::HealthReport& report);
  // The node's count of bytes pulled, for any job.
  void OnBytesPulled(const std::string& name, int64_t bytes);

  // The node connected, went offline or was revoked; or else only its labels may have changed.
  void OnDeviceChanged(const std::string& name, bool connection_changed);
  void OnEdit();
  void OnStored(StatusTracker::Revision revision);

  // Looks at every node afresh: timers restart in full, and tasks in flight are sent again.
  void Resume();
  void ResendTasks();
  // Fails the run, unless every node has been dispatched already.
  void StopIfAnyWait(const std::string& reason);
  void SetSuperseded(bool superseded) { gates_.SetSuperseded(superseded); }
  void Dismiss() { dispatcher_.Dismiss(); }

  // Applies the rules. While there is an `obstacle`, no timer expires and nothing is dispatched or sent.
  void Advance(std::string_view obstacle);
  // Only meaningful while there is no obstacle.
  Instant NextWake() const;
  bool IsOver() const { return tracker_.IsFinished() && tracker_.IsStored() && dispatcher_.IsIdle(); }

 private:
  // The latest that a node has said from its hold.
  struct Holding {
    protocol::Hold hold;
    std::string attempt;
  };

  bool TakeFinal(size_t node, const protocol::TaskResult& result);
  bool TakeProgress(size_t node, const protocol::Progress& progress);
  bool TakeHold(size_t node, const protocol::TaskResult& result, const protocol::Hold& hold);
  void RestartTimeout(size_t node);

  void Review(size_t node);
  bool IsSuperseded(const NodeStatus& node) const;
  void ReviewIfNeeded();
  Gates::Answer AskGates(size_t node) const;
  std::string GroupOf(size_t node) const;
  void End(size_t node, NodePhase phase, ReasonCode reason_code, std::string reason = {});
  void Release(size_t node, const Holding& holding);

  void ApplyRules(bool connected);
  void ExpireTimeouts();
  void Dispatch();
  void Conclude();
  Wait Waiting(std::string_view obstacle) const;

  StatusTracker tracker_;
  const Scope scope_;
  Dispatcher dispatcher_;
  Stages stages_;
  Gates gates_;
  OfflineNodes offline_nodes_;
  Slots slots_;

  Schedule<size_t> silent_since_;  // Each node that holds a slot, once it has been told to start.
  std::vector<int64_t> bytes_pulled_;
  std::map<size_t, Holding> holdings_;
};

}  // namespace edgejobs::core
