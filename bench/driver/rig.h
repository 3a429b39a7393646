#pragma once

#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "bench/driver/cluster.h"
#include "common/crypto/keys.h"
#include "tests/support/stack.h"

namespace edgejobs::bench {

// The simulated nodes are slow to pull the first, and fail to pull the second.
inline constexpr const char* kSlowImage = "registry.example/shop/slow:v1";
inline constexpr const char* kBadImage = "registry.example/shop/missing:v1";
// A few of them fail to pull this one, but only once for each job.
inline constexpr const char* kFlakyImage = "registry.example/shop/flaky:v1";
// They have this many values of kSiteLabel.
inline constexpr int64_t kSites = 4;
// They only echo this job's tasks.
inline constexpr const char* kEchoJob = "floor";

// A stack with a simulated fleet that can grow.
class Rig {
 public:
  // The stack must have a bridge.
  explicit Rig(const test::StackOptions& options);

  // Returns once all are online. Nodes share connections only in a fleet that would not fit otherwise.
  void GrowFleetTo(int64_t nodes);
  // Starts the nodes that are missing, with this many on each connection, and does not wait.
  void StartNodesUpTo(int64_t nodes, int64_t nodes_per_connection);
  // Until the bridge shows this many simulated nodes as online, for as long as their number rises.
  void AwaitOnline(int64_t nodes);
  // Until a bridge that has just started has had the presence of the whole fleet.
  void AwaitFleetHeard();
  // For a report: how many nodes share connections. Empty if none does.
  std::string DescribeSharing() const;
  // By the name of each simulated node.
  const std::unordered_map<std::string, PublicKey>& PublicKeys();
  int64_t Nodes() const { return nodes_; }
  static std::vector<std::string> FirstNodes(int64_t count);

  // A job with a new name, on the whole simulated fleet at once.
  JobPlan NewJob();
  JobPlan NewJobOn(std::vector<std::string> nodes);
  void Create(const JobPlan& job);
  // Waits for the job's end, which must be a success on every node, and says when that was.
  double AwaitSuccess(const JobPlan& job);
  // The seconds from its creation to that end.
  double Time(const JobPlan& job);

  // While the bridge is stopped, nobody watches jobs. Both may be called in either state.
  void StopBridge();
  void StartBridge();

  // Waits until whatever went before has stopped using the processor, but not for long.
  void Settle();
  // Waits until the bridge has written what it has to into the EdgeNodes, such as new inventories.
  void AwaitNodesStored();
  // So far, for bridge, broker, fleet, apiserver and etcd.
  std::map<std::string, double> ProcessorSeconds() const;
  // The requests that changed or tried to change these resources so far, as the API server counts them.
  // With none named, it is all but Leases.
  int64_t ApiWrites(const std::vector<std::string>& resources = {}) const;
  // A metric without labels. Zero while the bridge does not serve it.
  int64_t BridgeMetric(std::string_view name) const;

  const test::Stack& Stack() const { return stack_; }
  Cluster& Api() { return cluster_; }
  EventLoop& Loop() { return loop_; }

 private:
  void AwaitMetric(std::string_view name, int64_t at_least);

  test::Stack stack_;
  EventLoop loop_;
  Cluster cluster_;
  std::list<test::Process> simulators_;
  std::unordered_map<std::string, PublicKey> public_keys_;
  int64_t real_nodes_ = 0;
  int64_t nodes_ = 0;
  int64_t online_nodes_ = 0;
  int64_t sharing_nodes_ = 0;
  int64_t nodes_per_shared_connection_ = 0;
  int64_t jobs_ = 0;
};

// A line of /proc/PID/status, such as VmRSS.
double MemoryMib(pid_t pid, std::string_view field);

}  // namespace edgejobs::bench
