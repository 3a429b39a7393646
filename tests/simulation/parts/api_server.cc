#include "tests/simulation/parts/api_server.h"

#include "broker-bridge/api/edge_node.h"
#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

// RFC 7386.
Json Merged(Json value, JsonView patch) {
  if (!patch.IsObject()) return patch;
  for (const auto& [key, member] : patch.Members())
    member.Exists() ? value.Set(key, Merged(value[key], member)) : value.Erase(key);
  return value;
}

}  // namespace

const JobObject& ApiServer::ApplyJob(protocol::Kind kind, const std::string& name, Json spec) {
  const auto found = jobs_.find(name);
  Json job = found != jobs_.end() ? found->second->json : Json();
  Json metadata = found != jobs_.end() ? Json(job["metadata"]) : NewMetadata(name);
  metadata.Set("generation", metadata["generation"].Integer() + 1);
  if (world_.timeline.IsTracing()) {
    world_.timeline.Note("user", "applies {}/{}: {}", name, metadata["uid"].String(), spec.Dump());
  }
  job.Set("spec", std::move(spec));
  return *Store(kind, std::move(job), std::move(metadata));
}

Json ApiServer::NewMetadata(const std::string& name) {
  return Json::Object(
      {{"name", name},
       {"uid", fmt::format("uid-{}", ++uids_)},
       {"creationTimestamp", FormatTime(kTrueWallAtStart + world_.timeline.Time().time_since_epoch())}});
}

const JobObject& ApiServer::RestoreJob(const JobObject& backup) {
  const protocol::JobRef& original = backup.snapshot.ref;
  Json metadata = NewMetadata(original.name);
  metadata.Set("generation", 1).SetIfAny("annotations", backup.json["metadata"]["annotations"]);
  world_.timeline.Note("user", "restores {}/{} as {}", original.name, original.uid, metadata["uid"].String());
  return *Store(original.kind, Json::Object({{"spec", backup.json["spec"]}}), std::move(metadata));
}

void ApiServer::RestoreStatus(const JobObject& backup) {
  const JobVersion stored = jobs_.at(backup.snapshot.ref.name);
  world_.timeline.Note("user", "restores the status of {}", stored->snapshot.ref.uid);
  world_.timeline.Tally("status restored");
  world_.checks.OnStatusRestored(stored->snapshot.ref);
  for (const auto& [name, node_set] : backup.node_sets) StoreSet(*node_set);
  Store(stored->snapshot.ref.kind, Json(stored->json).Set("status", backup.json["status"]),
        stored->json["metadata"]);
}

void ApiServer::RestoreEtcd(Backup backup) {
  world_.timeline.Note("user", "restores etcd");
  jobs_ = std::move(backup.jobs);
  node_sets_ = std::move(backup.node_sets);
  plans_ = std::move(backup.plans);
  for (const auto& [name, edge_node] : backup.edge_nodes) {
    if (!edge_nodes_.contains(name)) continue;
    for (const JsonView inventory : {JsonView(), edge_node.json["status"]["inventory"]})
      EditEdgeNode(name, Json::Object({{"status", Json::Object({{"inventory", inventory}})}}));
  }
  ++etcd_restores_;
}

void ApiServer::ApplyPlan(const std::string& name, Json spec, const Json& annotations) {
  const auto found = plans_.find(name);
  Json plan = found != plans_.end() ? found->second->json : Json::Object({{"metadata", NewMetadata(name)}});
  if (world_.timeline.IsTracing())
    world_.timeline.Note("user", "applies the plan {}/{}: {}", name, plan["metadata"]["uid"].String(),
                         spec.Dump());
  const Json metadata = Json::Object(
      {{"generation", plan["metadata"]["generation"].Integer() + 1}, {"annotations", annotations}});
  StorePlan(Merged(plan.Set("spec", std::move(spec)), Json::Object({{"metadata", metadata}})));
}

void ApiServer::DeletePlan(const std::string& name) {
  world_.timeline.Note("user", "deletes the plan {}", name);
  Tell(PlanGone{plans_.extract(name).mapped()->snapshot.ref});
}

void ApiServer::StorePlan(Json plan) {
  plan.Set("metadata", Json(plan["metadata"]).Set("resourceVersion", std::to_string(++resource_version_)));
  api::PlanSnapshot snapshot = api::ReadPlan(plan);
  PlanVersion& version = plans_[snapshot.ref.name];
  world_.plan_checks.OnStored(plan);
  version = std::make_shared<PlanObject>(PlanObject{std::move(plan), std::move(snapshot)});
  Tell(version);
}

Result<JobVersion> ApiServer::PatchPlanAt(const std::string& name, const std::function<Json(Json)>& change,
                                          JsonView fence) {
  const auto found = plans_.find(name);
  if (found == plans_.end()) return Fail(ErrorKind::kNotFound, "not found");
  if (fence["metadata"]["resourceVersion"].String() != found->second->snapshot.resource_version)
    return Fail(ErrorKind::kConflict, "conflict");
  StorePlan(change(found->second->json));
  return JobVersion();
}

bool ApiServer::Has(const protocol::JobRef& job) const {
  return jobs_.contains(job.name) && jobs_.at(job.name)->snapshot.ref == job;
}

void ApiServer::SetPlanJobSpec(const std::string& name, protocol::Kind kind, const Json& spec) {
  if (jobs_.contains(name) && jobs_.at(name)->json["spec"].Dump() == spec.Dump()) return;
  world_.checks.OnApplied(ApplyJob(kind, name, spec).snapshot.ref, ManifestOf(kind, spec));
}

void ApiServer::CancelJob(const std::string& name) {
  const JobVersion job = jobs_.at(name);
  SetPlanJobSpec(name, job->snapshot.ref.kind,
                 Merged(job->json["spec"], Json::Object({{"rollout", Json::Object({{"cancelled", true}})}})));
}

void ApiServer::Serve(Process& sender, const core::PatchPlan& patch, Reply reply) {
  const auto serve = [this, patch] {
    return PatchPlanAt(
        patch.plan, [&](Json plan) { return Merged(std::move(plan), patch.patch); }, patch.patch);
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::Serve(Process& sender, const core::WritePlanStatus& write, Reply reply) {
  world_.checks.OnPublic(write.body);
  const auto serve = [this, name = write.plan, update = Json::Parse(write.body).value()] {
    return PatchPlanAt(
        name, [&](Json plan) { return plan.Set("status", update["status"]); }, update);
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::Serve(Process& sender, const core::CreatePlanJob& create, Reply reply) {
  const auto serve = [this, create]() -> Result<JobVersion> {
    const std::string name = create.job["metadata"]["name"].String();
    if (jobs_.contains(name)) return Fail(ErrorKind::kConflict, "it exists");
    SetPlanJobSpec(name, create.kind, create.job["spec"]);
    return JobVersion();
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::Serve(Process& sender, const core::ReplacePlanJobSpec& replace, Reply reply) {
  const auto serve = [this, replace]() -> Result<JobVersion> {
    if (!Has(replace.job)) return Fail(ErrorKind::kNotFound, "not found");
    SetPlanJobSpec(replace.job.name, replace.job.kind, replace.spec);
    return JobVersion();
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::Serve(Process& sender, const core::CancelPlanJob& cancel, Reply reply) {
  const auto serve = [this, job = cancel.job]() -> Result<JobVersion> {
    if (!Has(job)) return Fail(ErrorKind::kNotFound, "not found");
    CancelJob(job.name);
    return JobVersion();
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::LabelJob(const std::string& name) {
  const JobObject& job = *jobs_.at(name);
  Json metadata = job.json["metadata"];
  metadata.Set("labels", Json::Object({{"edit", std::to_string(resource_version_)}}));
  Store(job.snapshot.ref.kind, job.json, std::move(metadata));
}

void ApiServer::DeleteJob(const std::string& name) {
  const protocol::JobRef job = jobs_.extract(name).mapped()->snapshot.ref;
  world_.timeline.Note("user", "deletes {}/{}", name, job.uid);
  world_.checks.OnDeleted(job);
  Tell(JobGone{job});
}

void ApiServer::Enroll(const std::string& node, const PublicKey& key, api::Labels labels) {
  world_.timeline.Note("user", "enrolls or labels {}", node);
  EditEdgeNode(
      node,
      Json::Object({{"metadata", Json::Object({{"name", node}, {"labels", labels}})},
                    {"spec", Json::Object({{"publicKey", key.ToText()},
                                           {"timeZone", TimeZoneOf(node).value_or(TimeZone()).name}})}}));
}

void ApiServer::EditEdgeNode(const std::string& node, const Json& patch) {
  const auto found = edge_nodes_.find(node);
  const Json before = found != edge_nodes_.end() ? found->second.json : Json();
  Json after = Merged(before, patch);
  if (after.Dump() == before.Dump()) return;
  after.Set("metadata", Json(after["metadata"]).Set("resourceVersion", std::to_string(++resource_version_)));
  Tell(edge_nodes_.insert_or_assign(node, EdgeNode{after, api::ReadEdgeNodeSnapshot(after)})
           .first->second.snapshot);
}

bool ApiServer::IsEnrolled(const std::string& node) const {
  const auto found = edge_nodes_.find(node);
  return found != edge_nodes_.end() && !IsRevoked(found->second.snapshot.node->key);
}

std::string ApiServer::SiteOf(const std::string& node) const {
  return IsEnrolled(node) ? edge_nodes_.at(node).snapshot.node->labels.at("site") : "";
}

void ApiServer::DeleteEdgeNode(const std::string& node) {
  world_.timeline.Note("user", "deletes the EdgeNode {}", node);
  world_.checks.OnRevoked(node);
  if (edge_nodes_.erase(node) > 0) Tell(EdgeNodeGone{node});
}

void ApiServer::Revoke(const std::string& node, const PublicKey& key) {
  world_.timeline.Note("user", "revokes the key of {}", node);
  world_.checks.OnRevoked(node);
  Tell(revocations_[key.Fingerprint()] = {key.Fingerprint(), node, key.ToText()});
}

void ApiServer::DeleteRevocation(const PublicKey& key) {
  world_.timeline.Note("user", "deletes the Revocation {}", key.Fingerprint());
  if (revocations_.erase(key.Fingerprint()) > 0) Tell(RevocationGone{key.Fingerprint()});
}

void ApiServer::SetSecret(std::optional<Json> object) {
  if (!object) world_.checks.OnSecretMissing();
  secret_ = {std::move(object)};
  Tell(secret_);
}

void ApiServer::GetJob(Process& sender, const std::string& name, Reply reply) {
  const auto serve = [this, name]() -> Result<JobVersion> {
    const auto found = jobs_.find(name);
    if (found == jobs_.end()) return Fail(ErrorKind::kNotFound, "not found");
    return found->second;
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::PutStatus(Process& sender, std::string body, Reply reply) {
  world_.checks.OnPublic(body);
  Request(
      sender,
      [this, &sender, began = world_.timeline.Time(), body = std::move(body)] {
        return ReplaceStatus(sender.Name(), began, Json::Parse(body).value());
      },
      std::move(reply));
}

void ApiServer::PatchJob(Process& sender, const std::string& name, const Json& patch, Reply reply) {
  const auto serve = [this, name, patch]() -> Result<JobVersion> {
    const auto found = jobs_.find(name);
    if (found == jobs_.end()) return Fail(ErrorKind::kNotFound, "not found");
    const JobVersion stored = found->second;
    if (patch["metadata"]["resourceVersion"].String() != stored->snapshot.resource_version)
      return Fail(ErrorKind::kConflict, "conflict");
    if (world_.sabotage == Sabotage::kSkipAnnotation) return stored;
    return Store(stored->snapshot.ref.kind, stored->json,
                 Json(stored->json["metadata"]).Set("annotations", patch["metadata"]["annotations"]));
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::DeleteJobAt(Process& sender, const protocol::JobRef& job,
                            const std::string& resource_version) {
  const auto serve = [this, &sender, job, resource_version]() -> Result<JobVersion> {
    const auto found = jobs_.find(job.name);
    if (found == jobs_.end() || found->second->snapshot.resource_version != resource_version)
      return Fail(ErrorKind::kConflict, "conflict");
    world_.checks.OnExpired(sender.Name(), job);
    world_.workload.Forget(job.name);
    DeleteJob(job.name);
    return JobVersion();
  };
  Request(sender, serve, [](const Result<JobVersion>& /*reply*/) {});
}

void ApiServer::CreateNodeSet(Process& sender, const Json& node_set, Reply reply) {
  const auto serve = [this, node_set] {
    if (!node_sets_.contains(node_set["metadata"]["name"].String())) StoreSet(node_set);
    return JobVersion();
  };
  Request(sender, serve, std::move(reply));
}

void ApiServer::StoreSet(Json node_set) {
  const std::string name = node_set["metadata"]["name"].String();
  world_.timeline.Note("api", "stores the NodeSet {}", name);
  if (node_sets_.contains(name)) Tell(NodeSetGone{name});
  node_set.Set("metadata", Json(node_set["metadata"]).Set("uid", fmt::format("set-{}", ++resource_version_)));
  Tell(*api::ReadNodeSetInfo(*(node_sets_[name] = std::make_shared<const Json>(std::move(node_set)))));
}

NodeSets ApiServer::SetsOf(JsonView status) const {
  NodeSets sets;
  for (const JsonView set : status["packedNodes"]["sets"].Items()) {
    if (const auto found = node_sets_.find(set["name"].String()); found != node_sets_.end())
      sets.insert(*found);
  }
  return sets;
}

void ApiServer::GetNodeSets(Process& sender, const std::vector<std::string>& names,
                            std::function<void(Result<api::NodeSetContents>)> reply) {
  const auto sets = std::make_shared<api::NodeSetContents>();
  const auto serve = [this, names, sets] {
    for (const std::string& name : names) {
      if (node_sets_.contains(name)) (*sets)[name] = api::ReadNodeSetNames(*node_sets_.at(name));
    }
    return JobVersion();
  };
  Request(sender, serve, [sets, reply = std::move(reply)](const Result<JobVersion>& answer) {
    answer ? reply(*sets) : reply(Forward(answer));
  });
}

void ApiServer::DeleteNodeSet(Process& sender, const std::string& name, const std::string& uid) {
  const auto serve = [this, &sender, name, uid] {
    const auto found = node_sets_.find(name);
    if (found == node_sets_.end() || (*found->second)["metadata"]["uid"].String() != uid) return JobVersion();
    world_.timeline.Note("api", "deletes the NodeSet {}", name);
    world_.timeline.Tally("NodeSet collected");
    for (const auto& [job, stored] : jobs_) {
      world_.timeline.Require(!stored->node_sets.contains(name), Rule::kNodeSets,
                              "{} deletes the NodeSet {}, which {} refers to", sender.Name(), name, job);
    }
    node_sets_.erase(found);
    Tell(NodeSetGone{name});
    return JobVersion();
  };
  Request(sender, serve, [](const Result<JobVersion>& /*reply*/) {});
}

void ApiServer::CreateEvent(Process& sender, Reply reply) {
  Request(
      sender, [] { return JobVersion(); }, std::move(reply));
}

void ApiServer::PatchEdgeNode(Process& sender, const std::string& node, const Json& patch, Reply reply) {
  const auto serve = [this, node, patch]() -> Result<JobVersion> {
    const auto found = edge_nodes_.find(node);
    if (found == edge_nodes_.end()) return Fail(ErrorKind::kNotFound, "not found");
    const JsonView fence = patch["metadata"]["resourceVersion"];
    if (fence.Exists() && fence.String() != found->second.snapshot.resource_version)
      return Fail(ErrorKind::kConflict, "conflict");
    EditEdgeNode(node, patch);
    return JobVersion();
  };
  Request(sender, serve, std::move(reply));
}

std::vector<Change> ApiServer::List() const {
  std::vector<Change> objects{secret_};
  for (const auto& [name, edge_node] : edge_nodes_) objects.emplace_back(edge_node.snapshot);
  for (const auto& [name, revocation] : revocations_) objects.emplace_back(revocation);
  for (const auto& [name, job] : jobs_) objects.emplace_back(job);
  for (const auto& [name, node_set] : node_sets_) objects.emplace_back(*api::ReadNodeSetInfo(*node_set));
  for (const auto& [name, plan] : plans_) objects.emplace_back(plan);
  return objects;
}

void ApiServer::GoDown(Duration duration) {
  down_until_ = std::max(down_until_, world_.timeline.Time() + duration);
  for (const Watcher& watcher : watchers_) watcher.on_outage();
}

bool ApiServer::IsUp() const { return world_.timeline.Time() >= down_until_; }

void ApiServer::Request(Process& sender, std::function<Result<JobVersion>()> serve, Reply reply) {
  serve = [this, serve = std::move(serve), restores = etcd_restores_]() -> Result<JobVersion> {
    if (restores != etcd_restores_) return Fail(ErrorKind::kUnavailable, "no answer");
    return serve();
  };
  world_.timeline.After(Latency(sender), [this, &sender, serve = std::move(serve), reply = std::move(reply)] {
    Faults& faults = world_.faults;
    Result<JobVersion> answer = Fail(ErrorKind::kUnavailable, "no answer");
    if (faults.Strikes(Hazard::kRequestLate, sender.Name())) {
      world_.timeline.After(world_.dice.Between(0ms, 5s), [serve] { (void)serve(); });
    } else if (IsUp() && !faults.Strikes(Hazard::kRequestLost, sender.Name())) {
      Result<JobVersion> served = serve();
      if (!faults.Strikes(Hazard::kReplyLost, sender.Name())) answer = std::move(served);
    }
    sender.After(Latency(sender), [reply, answer] { reply(answer); });
  });
}

Duration ApiServer::Latency(const Process& sender) {
  return world_.dice.Between(1ms, world_.faults.Strikes(Hazard::kApiSlow, sender.Name()) ? 4s : 30ms);
}

Result<JobVersion> ApiServer::ReplaceStatus(const std::string& writer, Instant began, JsonView update) {
  const JsonView metadata = update["metadata"];
  const auto found = jobs_.find(metadata["name"].String());
  if (found == jobs_.end()) return Fail(ErrorKind::kNotFound, "not found");
  const JobVersion stored = found->second;
  const protocol::JobRef& ref = stored->snapshot.ref;
  const bool fenced = world_.sabotage != Sabotage::kWriteWithoutFence;
  if (metadata["uid"].String() != ref.uid ||
      (fenced && metadata["resourceVersion"].String() != stored->snapshot.resource_version)) {
    world_.timeline.Tally("write conflict");
    return Fail(ErrorKind::kConflict, "conflict");
  }
  std::vector<std::string> names;
  for (const JsonView set : update["status"]["packedNodes"]["sets"].Items()) {
    const auto stored_set = node_sets_.find(set["name"].String());
    world_.timeline.Require(stored_set != node_sets_.end(), Rule::kNodeSets,
                            "the status of {} refers to a NodeSet that does not exist", ref.uid);
    if (stored_set == node_sets_.end()) return Fail(ErrorKind::kUnavailable, "no answer");
    std::ranges::copy((*stored_set->second)["spec"]["nodeNames"].Strings(), std::back_inserter(names));
  }
  const Checks::Job before = world_.checks.Jobs().at(ref.uid);
  world_.checks.OnStatusStored(writer, began, ref, update["status"], names);
  if (before.IsOfPlan()) world_.plan_checks.OnJobStatus(writer, before, world_.checks.Jobs().at(ref.uid));
  return Store(ref.kind, Json::Object({{"spec", stored->json["spec"]}, {"status", update["status"]}}),
               stored->json["metadata"]);
}

const JobVersion& ApiServer::Store(protocol::Kind kind, Json job, Json metadata) {
  metadata.Set("resourceVersion", std::to_string(++resource_version_));
  job.Set("metadata", std::move(metadata));
  api::JobSnapshot snapshot = api::ReadJob(kind, job);
  JobVersion& version = jobs_[snapshot.ref.name];
  NodeSets sets = SetsOf(job["status"]);
  version = std::make_shared<JobObject>(JobObject{std::move(job), std::move(snapshot), std::move(sets)});
  Tell(version);
  return version;
}

void ApiServer::Tell(const Change& change) {
  for (const Watcher& watcher : watchers_) watcher.on_change(change);
}

}  // namespace edgejobs::simulation
