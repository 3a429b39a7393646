#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/jobs/job.h"
#include "broker-bridge/core/jobs/orphan_results.h"
#include "broker-bridge/core/jobs/ttl_controller.h"
#include "broker-bridge/core/jobs/write_budget.h"
#include "common/protocol/topics.h"

namespace edgejobs::core {

// Everything that the leading bridge decides. It touches no socket, file, clock or thread: the host tells it
// what happened, then calls Advance and performs the effects in order. It calls Advance again after further
// events, and at NextWake at the latest. A new engine needs nothing but the API server's objects.
class Engine {
 public:
  struct Settings {
    protocol::Topics topics;
    WriteBudget::Limits write_budget;
    bool lockstep = false;
    int64_t publishes_per_second = 0;  // The limit that the host keeps to, if there is one.
  };

  Engine(Settings settings, Random random);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // The API server is up once every watch has listed its objects and is following them.
  void OnApiServer(Now now, bool up);
  void OnBroker(Now now, bool up);

  // From the watches.
  void OnJob(Now now, JobSnapshot snapshot);
  void OnJobDeleted(Now now, const protocol::JobRef& ref);
  void OnDevice(Now now, EdgeNode device, const EdgeNodeStatus& status);
  void OnDeviceDeleted(Now now, const std::string& name);
  // A Revocation names the node or its key. That only words a failure; OnDeviceDeleted cuts the device off.
  void OnRevoked(const std::string& name) { devices_.cache.NoteRevoked(name); }
  void OnNode(const std::string& name, Labels labels);
  void OnNodeDeleted(const std::string& name);

  // A message whose signature its node's key has verified. False if it was a repeat or out of date.
  bool OnMessage(Now now, const protocol::Message& message);
  void OnRetainedTask(Now now, const std::string& topic);

  // Answers to effects. A job that does not exist is a read that fails with kNotFound.
  void OnStatusWritten(Now now, const protocol::JobRef& ref, const Result<Written>& written);
  void OnJobRead(Now now, const ReadJob& read, Result<JobSnapshot> snapshot);
  void OnDeviceWritten(Now now, const WriteDevice& write, bool succeeded);
  void OnCredentials(Now now, const protocol::JobRef& ref, const Result<>& credentials);

  // A digest for each image of the request, in its order.
  void OnDigests(Now now, const protocol::RunRef& run, const Result<std::vector<std::string>>& digests);

  Effects Advance(Now now);
  Instant NextWake() const;

  const NodeCache& Enrolled() const { return devices_.cache; }
  // Whether no job and no orphan result is in memory.
  bool IsIdle() const { return jobs_.empty() && orphans_.IsIdle(); }

 private:
  Job* Find(const protocol::JobRef& ref);
  Run* FindRun(const protocol::RunRef& ref);
  bool OnResult(const std::string& node, const protocol::TaskResult& result);
  bool OnPresenceNews(const std::string& node, PresenceTracker::News news);
  bool OnHealthReport(const std::string& node, const protocol::HealthReport& report);
  void OnDeviceChanged(const std::string& node, bool connection_changed = true);
  void SettleOrphans(const protocol::JobRef& ref, Result<JobSnapshot> snapshot);
  void Interrupt();

  void PrepareJobs();
  void GrantWrites();
  void Sweep();
  Effects TakeEffects();
  bool WantsTask(const std::string& node, const protocol::JobRef& namesake) const;

  protocol::Topics topics_;
  Context context_;
  Nodes devices_;
  std::map<protocol::JobRef, Job> jobs_;
  OrphanResults orphans_;
  TtlController ttl_controller_;
  WriteBudget budget_;
  bool api_server_up_ = false;
  Instant sweep_at_;
};

}  // namespace edgejobs::core
