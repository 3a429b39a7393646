#pragma once

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "bench/driver/rig.h"
#include "bench/fleet/client.h"
#include "bench/fleet/node.h"

namespace edgejobs::bench {

// Enrolls a node that no job selects, and that never says that it is online.
NodeIdentity EnrollFlooder(Rig& rig);

struct FloodPlan {
  size_t result_bytes = 0;  // At least.
  int64_t results = 0;
  double bytes_per_second = 0;  // Zero is as fast as the broker takes them.
};

// 20 MiB a second in results of 120 KiB. It ends after a minute, since the broker keeps in memory all that
// the bridge has not taken.
inline constexpr FloodPlan kSteadyFlood{size_t{120} << 10, 10'240, 20 << 20};
inline constexpr FloodPlan kBurst{.results = 50'000};

// A node that sends results for a job that does not exist, with its own key and certificate. They are signed
// beforehand. It has a thread, so that it goes on while the driver waits for a reply.
class Flood {
 public:
  Flood(Rig& rig, const NodeIdentity& node, const FloodPlan& plan);
  Flood(const Flood&) = delete;
  Flood& operator=(const Flood&) = delete;
  ~Flood();

  // What the broker has acknowledged.
  int64_t Results() const { return acknowledged_; }
  double Mib() const;

 private:
  void SendDue();

  const FloodPlan plan_;
  std::vector<mqtt::Publication> results_;  // All of one size, and sent in turn.
  std::atomic<int64_t> acknowledged_ = 0;

  // Only for the thread, while it runs.
  EventLoop loop_;
  std::unique_ptr<ConnectionPool> pool_;
  std::unique_ptr<Client> client_;
  Timer tick_;
  double began_ = 0;
  int64_t sent_ = 0;

  std::thread thread_;
};

}  // namespace edgejobs::bench
