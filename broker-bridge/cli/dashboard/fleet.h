#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/api/enrollment.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/cli/nodes/node_view.h"
#include "broker-bridge/cli/views/job_view.h"

// What the dashboard knows of the cluster. Nothing here does I/O, or is safe for two threads.
namespace edgejobs::cli::dashboard {

// What an action asks of the API server.
struct Right {
  std::string verb;
  std::string group;
  std::string resource;
  std::string subresource;

  auto operator<=>(const Right&) const = default;
};

struct NaturalOrder {
  using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name.
  bool operator()(std::string_view left, std::string_view right) const { return NaturalLess(left, right); }
};

// How far each node of a job is, in a few bytes a node.
struct NodeOutcomes {
  std::vector<Json> distinct;
  std::vector<std::pair<size_t, size_t>> by_name;  // Sorted: the hash of a name, and a place in `distinct`.
};

struct Job {
  protocol::Kind kind = protocol::Kind::kImagePrePull;
  Json object;
  WallTime created;
  bool has_ended = false;
  int64_t saved_bytes = 0;

  // What pages have made of this version of it, since a large job takes long to unpack.
  Json summary;
  std::optional<NodeOutcomes> outcomes;
};

struct UnpackedJob {
  JobView view;
  api::JobSnapshot snapshot;  // Without its nodes.
};

struct Request {
  api::EnrollmentRequest request;
  std::string created;
};

class Fleet {
 public:
  // Each takes an object as a watch shows it, or null for one that is gone.
  void OnNode(const std::string& name, JsonView object, WallTime now);
  void OnKubernetesNode(const std::string& name, JsonView object);
  void OnJob(protocol::Kind kind, const std::string& name, JsonView object);
  void OnPlan(const std::string& name, JsonView object);
  void OnNodeSet(const std::string& name, JsonView object);
  void OnToken(const std::string& name, JsonView object);
  void OnRequest(const std::string& name, JsonView object);
  void OnRevocation(const std::string& name, JsonView object);

  // Brings up to date what depends on the time, and frees what nothing uses.
  void Refresh(WallTime now);

  // Null unless `id` is that of a plan which exists.
  const Json* FindPlan(std::string_view id) const;
  // Only the last few are kept.
  std::shared_ptr<const UnpackedJob> Unpack(const std::string& id);
  // The ids of the jobs, the newest first.
  std::vector<std::string> JobsByAge() const;

  // These see the labels of a node's Kubernetes Node too, as a job does.
  bool Selects(const api::Selector& selector, const EdgeNodeView& node) const;
  std::string_view LabelOf(const EdgeNodeView& node, std::string_view key) const;
  // By name, and without the revoked.
  std::vector<const EdgeNodeView*> Selected(const api::Selection& selection) const;

  // Whether the device is a node already. Its request stays until the bridge deletes it.
  bool IsApproved(const api::EnrollmentRequest& request) const;
  bool IsRevoked(const api::EnrollmentRequest& request) const;

  std::map<std::string, EdgeNodeView, NaturalOrder> nodes;
  LabelsByName kubernetes_nodes;
  std::map<std::string, Job, std::less<>> jobs;  // By id, which is KIND/NAME.
  std::map<std::string, Json, std::less<>> plans;
  std::map<std::string, api::Token> tokens;
  std::map<std::string, Request, NaturalOrder> requests;
  std::map<std::string, api::Revocation> revocations;

  std::set<std::string> unlisted;         // The collections whose first list has not ended.
  std::map<std::string, Error> failures;  // Those that cannot be watched just now.
  std::set<Right> denied;
  bool is_read_only = false;
  int64_t changes = 0;  // Whoever changes anything raises it.

 private:
  void ForgetUnpacked(const std::string& id);

  api::NodeSetContents sets_;
  std::map<std::string, Shared<protocol::Inventory>> inventories_;  // By hash, so that nodes share them.
  std::deque<std::pair<std::string, std::shared_ptr<const UnpackedJob>>> unpacked_;
};

inline constexpr std::string_view kPlanPrefix = "nodeplan/";
std::string IdOf(protocol::Kind kind, std::string_view job);

}  // namespace edgejobs::cli::dashboard
