#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/plan.h"
#include "broker-bridge/core/api_types.h"
#include "common/base/log_line.h"
#include "common/protocol/messages.h"

// What the engine asks its host to do. Each is safe to lose in a crash. A request that has an answer must get
// exactly one, even if that is a failure.
namespace edgejobs::core {

// To the broker, in order. Each Send and ClearTask is one publication of the Credit.

// Sign the message, and publish it.
struct Send {
  // What to seal into the message first. See protocol::SealedPartOf.
  struct Sealing {
    PublicKey recipient;
    std::shared_ptr<const std::string> text;
  };

  protocol::Message message;
  std::shared_ptr<const PrivateKey> signer;
  std::optional<Sealing> sealing;
};

// Publish an empty retained payload.
struct ClearTask {
  std::string topic;
};

// Publish the serial numbers of their certificates, for the broker's plugin. It takes no credit.
struct PublishRevocations {
  std::vector<api::Revocation> revocations;
};

// Ask the broker for all retained tasks. Each goes to OnPublication.
struct SweepTasks {};

// To the API server.

// The job that a request is about. The answer must bring all of it back.
struct JobRequest {
  protocol::JobRef job;
  uint64_t epoch = 0;  // See JobSelector.
};

// PUT this to the job's status. Its resource version is the fence. Answer with OnStatusWritten.
struct WriteStatus : JobRequest {
  std::string body;
};

// Create a NodeSet for the job. Answer with OnStatusWritten. If it exists already, that is a success.
struct CreateNodeSet : JobRequest {
  Json node_set;
};

// Read these NodeSets. Answer with OnNodeSetsRead.
struct ReadNodeSets {
  std::vector<std::string> names;
};

// Delete the NodeSet if it still has this uid. It needs no answer.
struct DeleteNodeSet {
  std::string name;
  std::string uid;
};

// Put IdentityOf(job) in its annotation, if it is still at `resource_version`. Answer with OnStatusWritten.
struct AnnotateJob : JobRequest {
  std::string resource_version;
};

// Read the job of this kind and name from the API server, not from a cache. Answer with OnJobRead.
struct ReadJob : JobRequest {
  enum class Purpose { kSync, kOrphans, kNodeSets };

  Purpose purpose = Purpose::kSync;
};

// Apply a merge patch to a job that KubeEdge left behind. Answer with OnJobPatched.
struct PatchJob {
  protocol::JobRef job;
  Json patch;
};

// Delete the job if it is still at `resource_version`. It needs no answer.
struct DeleteJob {
  protocol::JobRef job;
  std::string resource_version;
  std::string_view reason;  // A constant, for the log.
};

// What a plan asks of the API server. Answer each with OnPlanWritten.
struct PlanRequest {
  std::string plan;
};

// Apply a merge patch to the plan.
struct PatchPlan : PlanRequest {
  Json patch;
};

// PUT this to the plan's status. Its resource version is the fence.
struct WritePlanStatus : PlanRequest {
  std::string body;
};

struct CreatePlanJob : PlanRequest {
  protocol::Kind kind;
  Json job;
};

// Replace the whole spec of the job that has this uid.
struct ReplacePlanJobSpec : PlanRequest {
  protocol::JobRef job;
  Json spec;
};

// Set `spec.rollout.cancelled` of the job that has this uid.
struct CancelPlanJob : PlanRequest {
  protocol::JobRef job;
};

// Apply a merge patch to an EdgeNode's status. Answer with OnEdgeNodePatched.
struct PatchEdgeNode {
  std::string node;
  Json patch;
};

// One write of an enrolment by token. Answer with OnEnrollmentWritten.
struct WriteEnrollment {
  enum class Step { kCountUses, kCreateRequest, kCreateNode, kDeleteRequest };

  Step step = Step::kCountUses;
  std::string name;  // The token's for the first, and else the request's.
  Json body;         // A merge patch for the token's status, the object to create, or the uid.
};

// Watch the Secret "namespace/name", and tell OnSecret what the watch shows.
struct WatchSecret {
  std::string secret;
};

struct UnwatchSecret {
  std::string secret;
};

// The Secrets or the ConfigMaps of one namespace that have api::kDeliverableLabel.
struct DeliverableKind {
  bool is_secret = false;
  std::string name_space;

  auto operator<=>(const DeliverableKind&) const = default;
};

// Tell OnDeliverable what the watch shows.
struct WatchDeliverables {
  DeliverableKind kind;
};

struct UnwatchDeliverables {
  DeliverableKind kind;
};

// The job or the plan that an Event is about.
struct EventSubject {
  EventSubject(const protocol::JobRef& job)
      : api_version(api::kJobApiVersion), kind(InfoOf(job.kind).name), name(job.name), uid(job.uid) {}
  EventSubject(const api::PlanRef& plan)
      : api_version(api::kEdgeNodeApiVersion), kind(api::kPlanKind), name(plan.name), uid(plan.uid) {}

  std::string_view api_version;
  std::string_view kind;
  std::string name;
  std::string uid;
};

// A turning point of a job or a plan, for people to read.
struct RecordEvent {
  EventSubject subject;
  std::string_view reason;  // A constant, such as "Completed", for programs to match.
  bool warning = false;
  std::string text;
};

// Create a Kubernetes Event. Answer with OnEventCreated.
struct CreateEvent {
  RecordEvent event;
  WallTime time;
  std::string name;
};

// To a registry, the fleet's CA and the metrics.

// Ask the registry for the digest of each image that the task names. Answer with OnDigests.
struct ResolveDigests {
  protocol::RunRef run;
  protocol::TaskSpec task;
  RegistryApi registry_api;  // If it has no host, ask each image's own registry with the credentials.
  std::string credentials;   // As the job's tasks carry them.
};

// Have the CA issue a successor to the node's certificate. Answer with OnCertificateIssued.
struct IssueCertificate {
  std::string node;
  std::string pem;
  Duration lifetime;
};

// Have the CA issue the device's first certificate, and put that in a join file. Answer with
// OnJoinFileIssued.
struct IssueJoinFile {
  std::string node;
  protocol::Enroll request;
  Duration lifetime;
};

// Count what became of a Kubernetes Event.
enum class EventResult { kStored, kFailed, kDropped };

using Effect =
    std::variant<Send, ClearTask, SweepTasks, WriteStatus, CreateNodeSet, ReadNodeSets, DeleteNodeSet,
                 AnnotateJob, ReadJob, PatchJob, DeleteJob, PatchPlan, WritePlanStatus, CreatePlanJob,
                 ReplacePlanJobSpec, CancelPlanJob, PatchEdgeNode, WatchSecret, UnwatchSecret,
                 WatchDeliverables, UnwatchDeliverables, CreateEvent, ResolveDigests, IssueCertificate,
                 IssueJoinFile, WriteEnrollment, PublishRevocations, EventResult, log::Line>;
using Effects = std::vector<Effect>;

// Whether a request failed only because someone else changed or deleted the object first. Its watch is then
// about to show that.
inline bool IsOvertaken(const Error& error) {
  return error.kind == ErrorKind::kConflict || error.kind == ErrorKind::kNotFound;
}

}  // namespace edgejobs::core
