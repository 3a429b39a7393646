#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "common/enroll/join_file.h"
#include "edgecore/doctor/sideline.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::doctor {

struct Device {
  std::string join_path;
  std::string join_digest;
  std::optional<JoinFile> join;  // With the addresses and the certificate that the agent uses.
  std::string state_folder;
  int64_t disk_percent = 0;
  bool agent_runs = false;
};

// Every check that needs no MQTT connection, all at once and off the loop. It ends within ten seconds.
class Examination {
 public:
  // Called once, on the loop, and may destroy the Examination. `reachable` has the broker's addresses that
  // have nothing in their way.
  using Done = std::function<void(Findings findings, std::vector<std::string> reachable)>;

  Examination(EventLoop& loop, pull::Runtime& runtime, const Device& device, Done done);

 private:
  void ExamineFiles(const Device& device);
  void ExamineRoutes(const JoinFile& join);
  void OnImageFolder(const Result<std::string>& folder, int64_t disk_percent);
  void Poll();
  Findings RouteFindings(std::vector<std::string>& reachable) const;

  const Instant deadline_;
  Done done_;
  std::list<Sideline> files_;
  std::unique_ptr<pull::Pending> runtime_call_;
  std::optional<Finding> runtime_;
  std::optional<Sideline> image_disk_;
  std::optional<Finding> no_routes_;
  std::vector<std::string> addresses_;
  std::list<Sideline> routes_;  // One for each of `addresses_`.
  Timer poll_;
};

}  // namespace edgejobs::doctor
