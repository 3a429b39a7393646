#pragma once

#include <map>
#include <string>
#include <vector>

#include "edgecore/runner/runner.h"

namespace edgejobs::bench {

// How simulated devices act. An empty name matches nothing, unless it says otherwise.
struct Behaviour {
  Duration delay{0};               // How long a pull, an upgrade or a config change takes.
  std::string slow_image;          // If given, only tasks that name it have the delay.
  std::string bad_image;           // Its pull fails, with a long reason of each node's own.
  std::string flaky_image;         // On a node that IsFlaky, each job's first pull of it fails.
  std::string version = "v1.0.0";  // What the target of upgrades runs at first.
  std::string bad_version;         // An upgrade to it fails and is rolled back.
  std::string unhealthy_version;   // An upgrade to it succeeds, and then fails every health check.
};

// One simulated node in a hundred.
inline bool IsFlaky(std::string_view node) { return node.ends_with("07"); }

// The production runner, with memory for a journal and a stand-in for containerd and the upgrade target.
// Like the runner, it touches no socket or clock.
class Device {
 public:
  Device(std::string name, const Behaviour& behaviour, uint64_t seed);

  // Gives what the device sends in answer.
  [[nodiscard]] std::vector<protocol::Body> Step(runner::Event event, Now now);

  Instant NextWake() const;
  protocol::Presence BeginConnection() { return runner_.BeginConnection(); }

 private:
  void Tell(runner::Event event);

  void Perform(const runner::Save& save);
  void Perform(const runner::Archive& archive);
  void Perform(const runner::Recall& recall);
  void Perform(const runner::Start& start);
  void Perform(const runner::Stop& stop);
  void Perform(const runner::CheckHealth& check);
  void Perform(const runner::SavePlans& /*save*/) { Tell(runner::PlansSaved{}); }
  void Perform(const runner::TakeInventory& look);
  void Perform(const runner::Send& send) { outgoing_.push_back(send.body); }
  void Perform(const auto& /*needs_no_answer*/) {}

  runner::Verdict Act(const runner::Start& start);
  runner::Verdict Pull(const runner::Start& start);
  runner::Verdict Upgrade(const std::string& version);
  Duration DurationOf(const runner::Start& start) const;

  const std::string name_;
  const Behaviour& behaviour_;
  Random random_;
  runner::Runner runner_;
  std::string version_;
  StringMap config_;
  protocol::ImageList
      pulled_;  // In the latest pull. Earlier images go, so that one trial does not weigh on the next.
  std::string flaked_job_;                         // The latest in which the flaky image failed.
  std::vector<protocol::TaskResult> closed_;       // Oldest first.
  std::multimap<Instant, runner::Event> answers_;  // By when they are due.

  // Of the Step in progress.
  Now now_;
  runner::Effects effects_;
  std::vector<protocol::Body> outgoing_;
};

}  // namespace edgejobs::bench
