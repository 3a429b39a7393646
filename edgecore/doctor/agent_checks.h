#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "edgecore/doctor/broker_checks.h"
#include "edgecore/doctor/device_checks.h"
#include "edgecore/host/options.h"
#include "edgecore/runner/runner.h"

namespace edgejobs::doctor {

inline constexpr Check kAgent{"agent"};

// The checks as a running agent makes them, on its own connection, for `doctor` on the device and for the
// bridge's `diagnose`. They go in rounds, which all who are waiting share. Only for use on the loop's thread.
class AgentChecks {
 public:
  // The parts of the agent. They must outlive the AgentChecks.
  struct AgentParts {
    const JoinFile& join;
    const runner::Runner& runner;
    pull::Runtime& runtime;
    BrokerConnection connection;
  };

  AgentChecks(EventLoop& loop, const edgecore::AgentSettings& settings, AgentParts agent,
              std::function<void()> on_round_ended);

  // The round that is under way, or that would begin now.
  int64_t NextRound() const { return rounds_ended_ + 1; }
  // The findings if `round` has ended. Otherwise it sees that one is under way, and gives null.
  const Findings* FindingsOf(int64_t round);

  void OnEcho(const protocol::Echo& echo);
  // Does nothing if a round is under way.
  void BeginRound();
  // With the findings of the latest round, and without secrets.
  protocol::Diagnosis LatestDiagnosis(std::string nonce) const;

 private:
  void EndRoundIfComplete();

  EventLoop& loop_;
  const AgentParts agent_;
  const std::function<void()> on_round_ended_;
  const DeviceSetup device_;  // Without its join file, whose certificate may change.

  Worker worker_{loop_, kCheckWorkerLimits};
  std::optional<DeviceChecks> device_checks_;
  std::optional<BrokerChecks> broker_checks_;
  std::optional<Findings> of_device_;
  std::optional<Findings> of_broker_;
  int64_t rounds_ended_ = 0;
  Findings findings_;  // Of the last round that ended.
};

}  // namespace edgejobs::doctor
