#include "broker-bridge/cli/dashboard/live_fleet.h"

#include "broker-bridge/cli/dashboard/actions.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli::dashboard {
namespace {

// Nothing tells a client that its role has changed.
constexpr Duration kRefreshInterval = 15s;

kube::Request ReviewOf(const Right& right) {
  const kube::Collection reviews{"authorization.k8s.io/v1", "selfsubjectaccessreviews"};
  const Json attributes = Json::Object({{"verb", right.verb},
                                        {"group", right.group},
                                        {"resource", right.resource},
                                        {"subresource", right.subresource}});
  return kube::Create(reviews, Json::Object({{"apiVersion", reviews.api_version},
                                             {"kind", "SelfSubjectAccessReview"},
                                             {"spec", Json::Object({{"resourceAttributes", attributes}})}}));
}

}  // namespace

LiveFleet::LiveFleet(EventLoop& loop, kube::Access access, bool is_read_only)
    : client_(loop, std::move(access)), refresh_(loop, [this] { Refresh(); }) {
  fleet_.is_read_only = is_read_only;
  Refresh();
  Watch({kube::EdgeNodes()},
        [this](const std::string& name, JsonView node) { fleet_.OnNode(name, node, ReadClocks().wall); });
  Watch({.collection = {"v1", "nodes"}, .metadata_only = true},
        std::bind_front(&Fleet::OnKubernetesNode, &fleet_));
  for (const protocol::KindInfo& kind : protocol::AllKinds())
    Watch({kube::JobsOf(kind.kind)}, std::bind_front(&Fleet::OnJob, &fleet_, kind.kind));
  Watch({kube::NodePlans()}, std::bind_front(&Fleet::OnPlan, &fleet_));
  Watch({kube::NodeSets()}, std::bind_front(&Fleet::OnNodeSet, &fleet_));
  Watch({kube::Tokens()}, std::bind_front(&Fleet::OnToken, &fleet_));
  Watch({kube::EnrollmentRequests()}, std::bind_front(&Fleet::OnRequest, &fleet_));
  Watch({kube::Revocations()}, std::bind_front(&Fleet::OnRevocation, &fleet_));
}

void LiveFleet::Change(const std::function<void()>& change) {
  const std::lock_guard lock(mutex_);
  change();
  ++fleet_.changes;
}

void LiveFleet::Watch(kube::WatchOptions options, const OnChange& on_change) {
  const std::string plural = options.collection.plural;
  fleet_.unlisted.insert(plural);
  options.is_hurried = true;
  const auto on_health = [this, plural](bool is_healthy, const Error& error) {
    Change([&] { is_healthy ? void(fleet_.failures.erase(plural)) : void(fleet_.failures[plural] = error); });
  };
  watchers_.emplace_back(
      client_, std::move(options),
      kube::WatchHandlers{
          .on_object =
              [this, on_change](JsonView object) {
                Change([&] { on_change(object["metadata"]["name"].String(), object); });
              },
          .on_deleted = [this,
                         on_change](const kube::ObjectId& id) { Change([&] { on_change(id.name, {}); }); },
          .on_synced = [this, plural] { Change([&] { fleet_.unlisted.erase(plural); }); },
          .on_health = on_health});
}

void LiveFleet::Refresh() {
  refresh_.SetAfter(kRefreshInterval);
  Change([this] { fleet_.Refresh(ReadClocks().wall); });
  for (const Right& right : RightsOfActions()) {
    client_.Send(ReviewOf(right), [this, right](const Result<Json>& review) {
      if (!review) return;
      const bool is_allowed = (*review)["status"]["allowed"].Bool();
      Change([&] { is_allowed ? void(fleet_.denied.erase(right)) : void(fleet_.denied.insert(right)); });
    });
  }
}

}  // namespace edgejobs::cli::dashboard
