#include "broker-bridge/host/watches.h"

#include <algorithm>

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

namespace edgejobs::bridge {
namespace {

// A job can take over a megabyte, and several times that once parsed.
constexpr int kJobsPerPage = 100;
constexpr size_t kJobPageBytesMax = size_t{4} << 20;
// Each takes 12 KB while its page is parsed.
constexpr int kEdgeNodesPerPage = 100;

kube::WatchHandlers HandlersFor(
    const std::function<void(const std::string& name, core::SecretUpdate)>& tell) {
  using enum core::SecretUpdate::Type;
  return {.on_object =
              [tell](JsonView object) {
                tell(object["metadata"]["name"].String(), {kChanged, Json(object)});
              },
          .on_deleted = [tell](const kube::ObjectId& id) { tell(id.name, {kDeleted}); },
          .on_synced = [tell] { tell("", {kListed}); },
          .on_health =
              [tell](bool healthy, const Error& error) {
                if (!healthy) tell("", {.type = kFailed, .error = error});
              }};
}

}  // namespace

Watches::Watches(kube::Client& client, const std::string& job_selector, EngineDriver& engine,
                 metrics::Counters& counters, std::function<void()> on_current)
    : client_(client), engine_(engine), on_current_(std::move(on_current)), collector_(counters) {
  WatchNodes();
  WatchEnrollment();
  WatchNodeSets();
  for (const protocol::KindInfo& info : protocol::AllKinds()) WatchJobs(info.kind, job_selector);
  WatchPlans(job_selector);
}

void Watches::Add(kube::WatchOptions options, kube::WatchHandlers handlers) {
  Watch& watch = watches_.emplace_back();
  handlers.on_synced = [this, &watch] {
    watch.listed = true;
    ReportHealth();
  };
  handlers.on_health = [this, &watch](bool healthy, const Error& /*logged_already*/) {
    watch.healthy = healthy;
    ReportHealth();
  };
  watch.watcher = std::make_unique<kube::Watcher>(client_, std::move(options), std::move(handlers));
}

bool Watches::AreCurrent() const {
  return std::ranges::all_of(watches_, [](const Watch& watch) { return watch.listed && watch.healthy; });
}

std::optional<metrics::ObjectCounts> Watches::CountObjects() const {
  if (!std::ranges::all_of(watches_, &Watch::listed)) return std::nullopt;
  return metrics::ObjectCounts{engine_.Ask().CountNodes(), collector_.CountJobs(), collector_.CountPlans()};
}

void Watches::ReportHealth() {
  const bool current = AreCurrent();
  engine_.Tell().OnApiServer(ReadClocks(), current);
  if (current) on_current_();
}

void Watches::WatchJobs(protocol::Kind kind, const std::string& selector) {
  const auto on_job = [this, kind](JsonView job) {
    api::JobSnapshot snapshot = api::ReadJob(kind, job);
    collector_.OnJob(snapshot);
    engine_.Tell().OnJob(ReadClocks(), std::move(snapshot));
  };
  const auto on_deleted = [this, kind](const kube::ObjectId& id) {
    const protocol::JobRef job{kind, id.name, id.uid};
    collector_.OnJobDeleted(job);
    engine_.Tell().OnJobDeleted(ReadClocks(), job);
  };
  Add({.collection = kube::JobsOf(kind),
       .label_selector = selector,
       .page_size = kJobsPerPage,
       .page_bytes_max = kJobPageBytesMax},
      {.on_object = on_job, .on_deleted = on_deleted});
}

void Watches::WatchPlans(const std::string& selector) {
  const auto on_plan = [this](JsonView plan) {
    api::PlanSnapshot snapshot = api::ReadPlan(plan);
    collector_.OnPlan(snapshot);
    engine_.Tell().OnPlan(ReadClocks(), std::move(snapshot));
  };
  const auto on_deleted = [this](const kube::ObjectId& id) {
    collector_.OnPlanDeleted({id.name, id.uid});
    engine_.Tell().OnPlanDeleted(ReadClocks(), {id.name, id.uid});
  };
  Add({.collection = kube::NodePlans(),
       .label_selector = selector,
       .page_size = kJobsPerPage,
       .page_bytes_max = kJobPageBytesMax},
      {.on_object = on_plan, .on_deleted = on_deleted});
}

void Watches::WatchNodeSets() {
  const auto on_set = [this](JsonView object) {
    if (auto info = api::ReadNodeSetInfo(object)) engine_.Tell().OnNodeSet(ReadClocks(), *std::move(info));
  };
  Add({.collection = kube::NodeSets(), .metadata_only = true},
      {.on_object = on_set,
       .on_deleted = [this](const kube::ObjectId& id) { engine_.Tell().OnNodeSetDeleted(id.name); }});
}

void Watches::WatchEnrollment() {
  const auto watch = [this](kube::Collection collection, auto read, auto tell) {
    const auto on_object = [this, read, tell](JsonView object) {
      auto value = read(object);
      (engine_.Tell().*tell)(object["metadata"]["name"].String(),
                             value ? std::optional(*std::move(value)) : std::nullopt);
    };
    Add({.collection = std::move(collection), .page_size = kEdgeNodesPerPage},
        {.on_object = on_object, .on_deleted = [this, tell](const kube::ObjectId& id) {
           (engine_.Tell().*tell)(id.name, std::nullopt);
         }});
  };
  watch(kube::Tokens(), api::ReadToken, &core::Engine::OnToken);
  watch(kube::EnrollmentRequests(), api::ReadRequest, &core::Engine::OnEnrollmentRequest);
}

void Watches::WatchNodes() {
  Add({.collection = kube::Revocations()},
      {.on_object = [this](JsonView object) { engine_.Tell().OnRevocation(api::ReadRevocation(object)); },
       .on_deleted = [this](const kube::ObjectId& id) { engine_.Tell().OnRevocationDeleted(id.name); }});

  const auto on_edge_node = [this](JsonView object) {
    engine_.Tell().OnEdgeNode(ReadClocks(), api::ReadEdgeNodeSnapshot(object));
  };
  const auto on_edge_node_deleted = [this](const kube::ObjectId& id) {
    engine_.Tell().OnEdgeNodeDeleted(ReadClocks(), id.name);
  };
  Add({.collection = kube::EdgeNodes(), .page_size = kEdgeNodesPerPage},
      {.on_object = on_edge_node, .on_deleted = on_edge_node_deleted});

  const auto on_node = [this](JsonView object) {
    const JsonView metadata = object["metadata"];
    engine_.Tell().OnKubernetesNode(ReadClocks(), metadata["name"].String(),
                                    metadata["labels"].StringMembers());
  };
  const auto on_node_deleted = [this](const kube::ObjectId& id) {
    engine_.Tell().OnKubernetesNode(ReadClocks(), id.name, std::nullopt);
  };
  Add({.collection = {"v1", "nodes"}, .metadata_only = true},
      {.on_object = on_node, .on_deleted = on_node_deleted});
}

void Watches::WatchSecret(const std::string& secret) {
  const std::vector<std::string_view> parts = Split(secret, '/');
  secrets_.try_emplace(secret, client_,
                       kube::WatchOptions{.collection = {"v1", "secrets", std::string(parts.front())},
                                          .field_selector = fmt::format("metadata.name={}", parts.back())},
                       HandlersFor([this, secret](const std::string& /*name*/, core::SecretUpdate update) {
                         engine_.Tell().OnSecret(secret, std::move(update));
                       }));
}

void Watches::WatchDeliverables(const core::DeliverableKind& kind) {
  deliverables_.try_emplace(
      kind, client_,
      kube::WatchOptions{.collection = {"v1", kind.is_secret ? "secrets" : "configmaps", kind.name_space},
                         .label_selector = fmt::format("{}=true", api::kDeliverableLabel),
                         .page_bytes_max = kJobPageBytesMax},
      HandlersFor([this, kind](const std::string& name, const core::SecretUpdate& update) {
        engine_.Tell().OnDeliverable(kind, name, update);
      }));
}

}  // namespace edgejobs::bridge
