#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/async/worker.h"
#include "common/enroll/join_file.h"
#include "edgecore/doctor/findings.h"
#include "edgecore/executors/pull/runtime.h"

// The checks of the device's files, its containerd and its network. None leaves anything changed.
namespace edgejobs::doctor {

// For DeviceSetup::join_digest.
std::string DigestOf(const JoinFile& join);

// For the Worker that runs the checks. Nothing can interrupt a DNS lookup or a dead disk, so threads may get
// stuck. The wait is long enough for any other to leave OpenSSL, which the program's exit tears down.
inline constexpr WorkerLimits kCheckWorkerLimits{.threads_max = 32, .stop_wait_max = 40ms};

struct DeviceSetup {
  std::string join_path;
  std::string join_digest;       // Of the one that the running agent has read, if there is one.
  std::optional<JoinFile> join;  // With the addresses and the certificate that the agent uses.
  std::string state_directory;
  int64_t disk_percent = 0;
  bool agent_runs = false;
};

// Every check that needs no MQTT connection, all at once and off the loop. It ends within ten seconds.
class DeviceChecks {
 public:
  // Called once, on the loop, and may destroy the DeviceChecks. `reachable` has the broker's addresses that
  // have nothing in their way.
  using Done = std::function<void(Findings findings, std::vector<std::string> reachable)>;

  DeviceChecks(EventLoop& loop, Worker& worker, pull::Runtime& runtime, const DeviceSetup& device, Done done);
  ~DeviceChecks() { stop_.request_stop(); }

 private:
  // `findings` hold `overdue` until `check` has ended. That runs on the worker, and must own all that it
  // uses.
  void Start(Findings& findings, Finding overdue, std::function<Findings(const std::stop_token&)> check);
  void CheckFiles(const DeviceSetup& device);
  void CheckRoutes(const JoinFile& join);
  void OnImageDirectory(const Result<std::string>& directory, int64_t disk_percent);
  void EndOne();
  void Finish();
  Findings RouteFindings(std::vector<std::string>& reachable) const;

  Worker& worker_;
  Done done_;
  std::stop_source stop_;
  int unfinished_ = 0;
  Findings join_file_;
  Findings state_;
  Findings runtime_;
  Findings image_disk_;
  std::optional<Finding> no_routes_;
  std::vector<std::string> addresses_;
  std::list<Findings> routes_;  // One for each of `addresses_`.
  std::unique_ptr<pull::Pending> runtime_call_;
  Timer deadline_;
};

}  // namespace edgejobs::doctor
