#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/api/plan.h"
#include "broker-bridge/core/effects.h"
#include "tests/simulation/parts/process.h"

namespace edgejobs::simulation {

struct World;

// By name.
using NodeSets = std::map<std::string, std::shared_ptr<const Json>>;

// One version of a job, and what the production reader makes of it.
struct JobObject {
  Json json;
  api::JobSnapshot snapshot;
  NodeSets node_sets;  // Those that its status refers to, as a backup would have them.
};
using JobVersion = std::shared_ptr<const JobObject>;

struct PlanObject {
  Json json;
  api::PlanSnapshot snapshot;
};
using PlanVersion = std::shared_ptr<const PlanObject>;

struct PlanGone {
  api::PlanRef plan;
};

struct JobGone {
  protocol::JobRef job;
};

struct NodeSetGone {
  std::string name;
};

struct EdgeNodeGone {
  std::string name;
};

struct RevocationGone {
  std::string name;
};

// The one Secret that jobs name.
struct Secret {
  std::optional<Json> object;
};

using Change = std::variant<JobVersion, JobGone, api::EdgeNodeSnapshot, EdgeNodeGone, api::Revocation,
                            RevocationGone, Secret, api::NodeSetInfo, NodeSetGone, PlanVersion, PlanGone>;

// Stores objects under resource versions, and tells its watchers of each change.
class ApiServer {
 public:
  struct Watcher {
    std::function<void(const Change&)> on_change;
    std::function<void()> on_outage;
  };

  struct EdgeNode {
    Json json;
    api::EdgeNodeSnapshot snapshot;
  };
  using Jobs = std::map<std::string, JobVersion>;

  using Plans = std::map<std::string, PlanVersion>;
  // What a snapshot of etcd brings back. Of EdgeNodes, that is only their inventories.
  struct Backup {
    Jobs jobs;
    NodeSets node_sets;
    Plans plans;
    std::map<std::string, EdgeNode> edge_nodes;
  };

  explicit ApiServer(World& world) : world_(world) {}

  // For users, whose requests always get through.
  const JobObject& ApplyJob(protocol::Kind kind, const std::string& name, Json spec);
  void LabelJob(const std::string& name);
  void DeleteJob(const std::string& name);
  // Creates a job with the spec and annotations of `backup`, and later perhaps gives it that one's status.
  const JobObject& RestoreJob(const JobObject& backup);
  void RestoreStatus(const JobObject& backup);
  const Jobs& StoredJobs() const { return jobs_; }
  const NodeSets& StoredSets() const { return node_sets_; }
  // No watch is told, and no request from before lands afterwards.
  void RestoreEtcd(Backup backup);
  Backup BackUp() const { return {jobs_, node_sets_, plans_, edge_nodes_}; }
  // It creates the plan if need be. `annotations` are added to those that it has.
  void ApplyPlan(const std::string& name, Json spec, const Json& annotations);
  void DeletePlan(const std::string& name);
  const Plans& StoredPlans() const { return plans_; }
  // These two are for a job that a plan has made.
  void CancelJob(const std::string& name);
  void SetPlanJobSpec(const std::string& name, protocol::Kind kind, const Json& spec);
  void Enroll(const std::string& node, const PublicKey& key, api::Labels labels);
  // Empty unless it is enrolled.
  std::string SiteOf(const std::string& node) const;
  void DeleteEdgeNode(const std::string& node);
  void Revoke(const std::string& node, const PublicKey& key);
  void DeleteRevocation(const PublicKey& key);
  bool IsRevoked(const PublicKey& key) const { return revocations_.contains(key.Fingerprint()); }
  bool IsEnrolled(const std::string& node) const;
  // A merge patch for the whole object, as the plugin sends one.
  void EditEdgeNode(const std::string& node, const Json& patch);
  const std::map<std::string, EdgeNode>& EdgeNodes() const { return edge_nodes_; }
  void SetSecret(std::optional<Json> object);

  // For bridges. A request may be lost, be served without a reply, or be served after its sender gave up.
  using Reply = std::function<void(const Result<JobVersion>&)>;
  void GetJob(Process& sender, const std::string& name, Reply reply);
  void PutStatus(Process& sender, std::string body, Reply reply);
  void PatchJob(Process& sender, const std::string& name, const Json& patch, Reply reply);
  void DeleteJobAt(Process& sender, const protocol::JobRef& job, const std::string& resource_version);
  void CreateNodeSet(Process& sender, const Json& node_set, Reply reply);
  void GetNodeSets(Process& sender, const std::vector<std::string>& names,
                   std::function<void(Result<api::NodeSetContents>)> reply);
  void DeleteNodeSet(Process& sender, const std::string& name, const std::string& uid);
  // Each serves the bridge's request of that name.
  void Serve(Process& sender, const core::PatchPlan& patch, Reply reply);
  void Serve(Process& sender, const core::WritePlanStatus& write, Reply reply);
  void Serve(Process& sender, const core::CreatePlanJob& create, Reply reply);
  void Serve(Process& sender, const core::ReplacePlanJobSpec& replace, Reply reply);
  void Serve(Process& sender, const core::CancelPlanJob& cancel, Reply reply);
  void CreateEvent(Process& sender, Reply reply);
  void PatchEdgeNode(Process& sender, const std::string& node, const Json& patch, Reply reply);

  void Watch(Watcher watcher) { watchers_.push_back(std::move(watcher)); }
  std::vector<Change> List() const;

  void GoDown(Duration duration);
  bool IsUp() const;

 private:
  void Request(Process& sender, std::function<Result<JobVersion>()> serve, Reply reply);
  Duration Latency(const Process& sender);
  Result<JobVersion> ReplaceStatus(const std::string& writer, Instant began, JsonView update);
  Json NewMetadata(const std::string& name);
  const JobVersion& Store(protocol::Kind kind, Json job, Json metadata);
  void StorePlan(Json plan);
  // Changes the plan, if it is still at the resource version that `fence` has.
  Result<JobVersion> PatchPlanAt(const std::string& name, const std::function<Json(Json)>& change,
                                 JsonView fence);
  bool Has(const protocol::JobRef& job) const;
  void StoreSet(Json node_set);
  // Those of the status's sets that exist.
  NodeSets SetsOf(JsonView status) const;
  void Tell(const Change& change);

  World& world_;
  Jobs jobs_;
  NodeSets node_sets_;
  Plans plans_;
  int etcd_restores_ = 0;
  std::map<std::string, EdgeNode> edge_nodes_;
  std::map<std::string, api::Revocation> revocations_;
  Secret secret_;
  int64_t resource_version_ = 0;
  int uids_ = 0;
  std::vector<Watcher> watchers_;
  Instant down_until_;
};

}  // namespace edgejobs::simulation
