#pragma once

#include <atomic>
#include <thread>

#include "broker-bridge/kube/leader_election.h"

namespace edgejobs::bridge {

// Runs the leader election on a thread of its own, so that no load on the bridge's loop delays a renewal. A
// loop that is stuck must not keep the Lease, though: the bridge then leaves the election until it moves
// again.
class LeaseKeeper {
 public:
  static constexpr int kStuckSecondsMax = 60;

  // The handlers run on `loop`.
  LeaseKeeper(EventLoop& loop, kube::Access access, kube::ElectionOptions options,
              kube::ElectionHandlers handlers, int stuck_seconds_max = kStuckSecondsMax);
  // Hands the Lease over, so stop acting as the leader first.
  ~LeaseKeeper();

  bool ReachesLease() const { return reaches_lease_; }

 private:
  void Run(const kube::Access& access);

  const kube::ElectionOptions options_;
  const kube::ElectionHandlers handlers_;
  const int stuck_seconds_max_;
  CallbackGuard guard_;
  std::atomic<bool> reaches_lease_ = false;
  std::atomic<int> unanswered_ =
      0;  // The looks that this thread has taken since the bridge's loop last moved.
  EventLoop own_loop_;
  std::thread thread_;
};

}  // namespace edgejobs::bridge
