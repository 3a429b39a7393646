#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/jobs/job.h"
#include "broker-bridge/core/jobs/kubeedge_migration.h"
#include "broker-bridge/core/jobs/node_set_collector.h"
#include "broker-bridge/core/jobs/node_set_reader.h"
#include "broker-bridge/core/jobs/orphan_results.h"
#include "broker-bridge/core/jobs/ttl_controller.h"
#include "broker-bridge/core/link/retained_tasks.h"
#include "broker-bridge/core/nodes/credential_rotator.h"
#include "broker-bridge/core/nodes/diagnosis_collector.h"
#include "broker-bridge/core/nodes/edge_node_controller.h"
#include "broker-bridge/core/nodes/enrollment_controller.h"
#include "broker-bridge/core/plans/plan_controller.h"
#include "broker-bridge/core/transfers/transfer_controller.h"

namespace edgejobs::core {

// What became of a publication, for the host to count.
struct Receipt {
  bool from_node = false;  // It was on a topic that nodes publish to.
  std::optional<protocol::Rejection> rejection;
};

// Everything that the leading bridge decides. It touches no socket, file, clock or thread: the host tells it
// what happened, then calls Advance and performs the effects in order. It calls Advance again after further
// events, when the broker has acknowledged publications, and at NextWake at the latest. A new engine needs
// nothing but the fleet's keys and the API server's objects.
//
// The engine hands each event to the part that decides on it, and itself decides only what concerns several
// jobs.
class Engine {
 public:
  Engine(Settings settings, Random random) : context_(std::move(settings), random) {}

  // Before the broker is up, and whenever they change.
  void OnKeys(Now now, const FleetKeys& keys) {
    context_.now = now;
    context_.deliverables.SetKey(keys.signing_keys.back());
    rotator_.OnKeys(keys);
    enrollments_.OnKeys(keys);
  }
  // The API server is up once every watch has listed its objects and is following them.
  void OnApiServer(Now now, bool up);
  void OnBroker(Now now, bool up);

  // From the watches.
  void OnJob(Now now, JobSnapshot snapshot);
  void OnJobDeleted(Now now, const protocol::JobRef& ref);
  void OnPlan(Now now, api::PlanSnapshot snapshot) {
    context_.now = now;
    plans_.OnPlan(std::move(snapshot));
  }
  void OnPlanDeleted(Now now, const api::PlanRef& plan) {
    context_.now = now;
    plans_.OnPlanDeleted(plan);
  }
  void OnNodeSet(Now now, api::NodeSetInfo info) {
    context_.now = now;
    set_collector_.OnNodeSet(std::move(info));
  }
  void OnNodeSetDeleted(const std::string& name);
  void OnEdgeNode(Now now, api::EdgeNodeSnapshot snapshot);
  void OnEdgeNodeDeleted(Now now, const std::string& name);
  void OnRevocation(const api::Revocation& revocation) { edge_nodes_.OnRevocation(revocation); }
  void OnRevocationDeleted(const std::string& name) { edge_nodes_.OnRevocationDeleted(name); }
  // One that was deleted, or cannot be read, has no value.
  void OnToken(const std::string& name, std::optional<api::Token> token) {
    enrollments_.OnToken(name, std::move(token));
  }
  void OnEnrollmentRequest(const std::string& name, std::optional<api::EnrollmentRequest> request) {
    enrollments_.OnRequest(name, std::move(request));
  }
  // One that was deleted has no labels.
  void OnKubernetesNode(Now now, const std::string& name, std::optional<Labels> labels) {
    context_.now = now;
    edge_nodes_.OnKubernetesNode(name, std::move(labels));
  }
  void OnDeliverable(const DeliverableKind& kind, const std::string& name, const SecretUpdate& update) {
    context_.deliverables.OnUpdate(kind, name, update);
  }
  void OnSecret(const std::string& name, SecretUpdate update) {
    context_.secrets.OnSecret(name, std::move(update));
  }

  // From the broker. It takes any bytes.
  Receipt OnPublication(Now now, std::string_view topic, std::string_view payload, bool retained);

  // Answers to effects. A job that does not exist is a read that fails with kNotFound.
  void OnStatusWritten(Now now, const JobRequest& request, const Result<Written>& written);
  void OnJobRead(Now now, const ReadJob& read, Result<JobSnapshot> snapshot);
  void OnNodeSetsRead(Now now, const ReadNodeSets& request, Result<api::NodeSetContents> sets);
  void OnJobPatched(Now now, const PatchJob& request, const Result<>& patched) {
    context_.now = now;
    migration_.OnPatched(request, patched);
  }
  void OnPlanWritten(Now now, const PlanRequest& request, const Result<>& written) {
    context_.now = now;
    plans_.OnWritten(request, written);
  }
  void OnEdgeNodePatched(Now now, const std::string& node, const Result<>& patched) {
    context_.now = now;
    node_statuses_.OnPatched(node, patched);
  }
  void OnEventCreated(Now now, const Result<>& created) {
    context_.now = now;
    context_.events.OnCreated(created);
  }
  // A digest for each image of the request, in its order.
  void OnDigests(Now now, const protocol::RunRef& run, const Result<std::vector<std::string>>& digests);
  void OnCertificateIssued(Now now, const IssueCertificate& request, const Result<std::string>& pem) {
    context_.now = now;
    rotator_.OnIssued(request, pem);
  }
  void OnEnrollmentWritten(Now now, const WriteEnrollment& write, const Result<>& written) {
    context_.now = now;
    enrollments_.OnWritten(write, written);
  }
  void OnJoinFileIssued(const IssueJoinFile& issue, const Result<std::string>& join_file) {
    enrollments_.OnIssued(issue, join_file);
  }

  Effects Advance(Now now, const Credit& credit);
  Instant NextWake() const;

  NodeCounts CountNodes() const { return node_statuses_.Count(); }
  // Whether no job, orphan result, grant, Secret or unsent message is in memory. The simulation finds leaks
  // by it.
  bool IsIdle() const;

 private:
  Job* Find(const protocol::JobRef& ref);
  Run* FindRun(const protocol::RunRef& ref);
  void Interrupt();
  void RefuseIfDisabled(JobSnapshot& snapshot) const;
  void TakeJob(JobSnapshot snapshot);
  void Drop(const protocol::JobRef& ref);
  void OnNodeChanged(const std::string& node, bool connection_changed);

  // These are false if the message was a repeat or out of date.
  bool OnMessage(const protocol::Message& message);
  bool OnPresenceChange(const std::string& node, PresenceTracker::Change change, bool is_fresh);
  bool OnResult(const std::string& node, const protocol::TaskResult& result);
  bool OnHealthReport(const std::string& node, const protocol::HealthReport& report);

  bool MaySweep() const;
  bool LooksAfterTask(std::string_view topic) const;
  bool WantsTask(const std::string& node, const protocol::JobRef& namesake) const;
  void SettleOrphans(const protocol::JobRef& ref, Result<JobSnapshot> snapshot);
  // Whether the engine knows of every job that the watches have shown, and they are current.
  bool KnowsAllJobs() const { return api_server_up_ && !set_reader_.HoldsBackTheWatch(); }
  void AdvanceNodes();
  void AdvanceJobs();
  void PrepareJobs();
  void GrantWrites();
  Instant EarliestWake() const;

  Context context_;
  bool api_server_up_ = false;

  SenderBudget sender_budget_{context_.now};
  Router router_{context_.settings.topics, context_.settings.decode, context_.node_cache, sender_budget_,
                 [this](const std::string& token) { return enrollments_.KeyOfToken(token); }};
  RetainedTasks retained_tasks_{context_.effects, context_.now, context_.outbox,
                                std::bind_front(&Engine::LooksAfterTask, this)};
  Instant caught_up_at_;  // When the host last had no backlog.

  EdgeNodeStatusWriter node_statuses_{context_};
  Nodes nodes_{context_, node_statuses_};
  EdgeNodeController edge_nodes_{context_, node_statuses_, nodes_.presence_tracker,
                                 std::bind_front(&Engine::OnNodeChanged, this)};
  EnrollmentController enrollments_{context_, edge_nodes_};
  CredentialRotator rotator_{context_, nodes_.presence_tracker, node_statuses_};
  DiagnosisCollector diagnoses_{context_, node_statuses_};

  std::map<protocol::JobRef, Job> jobs_;
  PlanController plans_{context_, nodes_, std::bind_front(&Engine::Find, this)};
  TransferController transfers_{context_, nodes_, std::bind_front(&Engine::FindRun, this)};
  OrphanResults orphans_{context_};
  NodeSetReader set_reader_{context_};
  NodeSetCollector set_collector_{context_};
  TtlController ttl_controller_{context_};
  KubeEdgeMigration migration_{context_};
  PauseObserver pauses_;
  WriteBudget budget_{context_.settings.write_budget};
};

}  // namespace edgejobs::core
