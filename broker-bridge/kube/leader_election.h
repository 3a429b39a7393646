#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker-bridge/kube/client.h"

namespace edgejobs::kube {

struct ElectionOptions {
  std::string name_space;
  std::string lease_name;
  // A process that starts with the holder's identity takes the Lease at once, as its successor. If the
  // holder still runs, it steps down when it sees that.
  std::string identity;
  // A standby takes a Lease that it has seen unchanged for this long, by its own clock.
  Duration lease_duration = 15s;
  // A leader steps down this long after it sent its last renewal that succeeded.
  Duration renew_deadline = 10s;
  Duration renew_interval = 2s;
};

// They run on the loop, and must neither release nor destroy the election.
struct ElectionHandlers {
  // These two alternate.
  std::function<void()> on_leading;
  std::function<void()> on_lost;
  // After each round: whether it read the Lease, and wrote it if that was due.
  std::function<void(bool reaches)> on_reach;
};

// Competes for a coordination.k8s.io Lease from its construction on, and again after losing it. It needs the
// verbs get, list, watch, create and update. The client must outlive it.
class LeaderElection {
 public:
  LeaderElection(Client& client, ElectionOptions options, ElectionHandlers handlers);
  ~LeaderElection();

  // Reads the clock, so after a pause of the process it is false even before on_lost has run.
  bool IsLeading() const;

  // Leaves the election for good and hands the Lease over, without on_lost. Stop acting as the leader first.
  // It blocks for at most a second, and works after the loop has stopped.
  void Release();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace edgejobs::kube
