#include "broker-bridge/host/watches.h"

#include <algorithm>

#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"

namespace edgejobs::bridge {
namespace {

// A job can take over a megabyte, and several times that once parsed.
constexpr int kJobsPerPage = 100;
constexpr size_t kJobPageBytesMax = size_t{4} << 20;

}  // namespace

Watches::Watches(const Options& options, kube::Client& client, const Listeners& listeners,
                 std::function<void()> on_current)
    : options_(options),
      client_(client),
      engine_(listeners.engine),
      scope_(listeners.scope),
      events_(listeners.events),
      diagnoses_(listeners.diagnoses),
      on_current_(std::move(on_current)),
      takeover_(client, events_),
      collector_(listeners.counters),
      admissions_(client, engine_, collector_) {
  WatchRevocations();
  WatchEdgeNodes();
  WatchNodes();
  for (const protocol::KindInfo& info : protocol::AllKinds()) WatchJobs(info.kind);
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

std::optional<metrics::Inventory> Watches::TakeInventory() const {
  if (!std::ranges::all_of(watches_, &Watch::listed)) return std::nullopt;
  return collector_.Take();
}

void Watches::ReportHealth() {
  const bool current = AreCurrent();
  engine_.Tell().OnApiServer(ReadClocks(), current);
  admissions_.OnCurrent(current);
  if (current) on_current_();
}

void Watches::WatchJobs(protocol::Kind kind) {
  const auto on_job = [this, kind](JsonView job) {
    api::JobSnapshot snapshot = ReadJob(options_, kind, job);
    scope_.OnJob(snapshot.ref);
    collector_.OnJob(snapshot);
    if (const auto notice = pauses_.OnJob(snapshot)) events_.Write(*notice);
    takeover_.OnJob(snapshot, job["metadata"]);
    engine_.Tell().OnJob(ReadClocks(), std::move(snapshot));
  };
  const auto on_deleted = [this, kind](const kube::ObjectId& id) {
    const protocol::JobRef job{kind, id.name, id.uid};
    scope_.OnJobDeleted(job);
    collector_.OnJobDeleted(job);
    pauses_.OnJobDeleted(job);
    takeover_.OnJobDeleted(job);
    engine_.Tell().OnJobDeleted(ReadClocks(), job);
  };
  Add({.collection = kube::JobsOf(kind),
       .label_selector = options_.job_selector,
       .page_size = kJobsPerPage,
       .page_bytes_max = kJobPageBytesMax},
      {.on_object = on_job, .on_deleted = on_deleted});
}

void Watches::WatchEdgeNodes() {
  const auto on_edge_node = [this](JsonView edge_node) {
    diagnoses_.OnEdgeNode(edge_node);
    admissions_.OnEdgeNode(edge_node);
  };
  const auto on_deleted = [this](const kube::ObjectId& id) {
    diagnoses_.OnEdgeNodeDeleted(id.name);
    admissions_.OnEdgeNodeDeleted(id.name);
  };
  Add({.collection = kube::EdgeNodes()}, {.on_object = on_edge_node, .on_deleted = on_deleted});
}

void Watches::WatchRevocations() {
  Add({.collection = kube::Revocations()},
      {.on_object = [this](JsonView revocation) { admissions_.OnRevocation(revocation); },
       .on_deleted = [this](const kube::ObjectId& id) { admissions_.OnRevocationDeleted(id.name); }});
}

void Watches::WatchNodes() {
  const auto on_node = [this](JsonView node) {
    engine_.Tell().OnNode(node["metadata"]["name"].String(), node["metadata"]["labels"].StringMembers());
  };
  const auto on_deleted = [this](const kube::ObjectId& id) { engine_.Tell().OnNodeDeleted(id.name); };
  Add({.collection = {"v1", "nodes"}, .metadata_only = true},
      {.on_object = on_node, .on_deleted = on_deleted});
}

}  // namespace edgejobs::bridge
