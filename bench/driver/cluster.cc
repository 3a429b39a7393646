#include "bench/driver/cluster.h"

#include "bench/fleet/simulator.h"
#include "common/base/clock.h"
#include "tests/support/must.h"

namespace edgejobs::bench {
namespace {

constexpr Duration kPollInterval = 5ms;

}  // namespace

double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Json JobPlan::Manifest() const {
  Json work = Json::Object({{"images", images}, {"concurrency", concurrency}});
  if (nodes.empty()) {
    work.Set("labelSelector", Json::Object({{"matchLabels", Json::Object({{kSimulatedLabel, "true"}})}}));
  }
  work.SetIfAny("nodeNames", nodes).SetIfAny("timeoutSeconds", timeout_seconds);
  work.SetIfAny("failureTolerate", failure_tolerate);
  return Json::Object(
      {{"apiVersion", Jobs().api_version},
       {"kind", "ImagePrePullJob"},
       {"metadata", Json::Object({{"name", name}})},
       {"spec", Json::Object({{"imagePrePullTemplate", work}}).SetIfAny("rollout", rollout)}});
}

kube::Request StatusWrite(const std::string& job, const std::string& resource_version,
                          std::string_view status) {
  const Json metadata = Json::Object({{"name", job}, {"resourceVersion", resource_version}});
  return kube::Put(Jobs(), job,
                   fmt::format(R"({{"apiVersion":"{}","kind":"ImagePrePullJob","metadata":{},"status":{}}})",
                               Jobs().api_version, metadata.Dump(), status))
      .Subresource("status")
      .MetadataOnly();
}

Cluster::Cluster(EventLoop& loop, const std::string& kubeconfig)
    : loop_(loop), client_(loop, test::Must(kube::LoadAccess({.kubeconfig = kubeconfig}))) {}

Json Cluster::Send(kube::Request request) {
  return test::Must(client_.SendAndWait(std::move(request).Within(kPatience)));
}

std::vector<Json> Cluster::SendAll(std::vector<kube::Request> requests) {
  std::vector<Result<Json>> replies(requests.size());
  size_t answered = 0;
  for (size_t place = 0; place < requests.size(); ++place) {
    client_.Send(std::move(requests[place]).Within(kPatience / 2), [&, place](Result<Json> reply) {
      replies[place] = std::move(reply);
      ++answered;
    });
  }
  Await("the API server's replies", [&] { return answered == replies.size(); });
  std::vector<Json> objects;
  objects.reserve(replies.size());
  for (Result<Json>& reply : replies) objects.push_back(test::Must(std::move(reply)));
  return objects;
}

void Cluster::Await(std::string_view what, const std::function<bool()>& holds) {
  const Instant deadline = ReadClocks().instant + patience_;
  while (!holds()) {
    if (ReadClocks().instant > deadline)
      throw std::runtime_error(fmt::format("gave up waiting for {}", what));
    Pause(kPollInterval);
  }
}

void Cluster::Pause(Duration wait) {
  Timer end(loop_, [this] { loop_.Stop(); });
  end.SetAfter(wait);
  loop_.Run();
}

void Cluster::FollowJobs() {
  if (jobs_) return;
  const auto note = [this](JsonView job) {
    Sighting& sighting = sightings_[job["metadata"]["name"].String()];
    const std::string phase = job["status"]["phase"].String();
    sighting.begun = !phase.empty();
    sighting.succeeded = job["status"]["summary"]["succeeded"].Integer();
    const int64_t generation = job["metadata"]["generation"].Integer();
    if (std::exchange(sighting.generation, generation) != generation) sighting.ended_at = 0;
    if (job["status"]["observedGeneration"].Integer(generation) < generation) return;
    if (sighting.ended_at > 0 || (phase != "Completed" && phase != "Failure")) return;
    sighting.ended_at = Seconds();
    sighting.object = job;
  };
  const auto synced = std::make_shared<bool>(false);
  jobs_ = std::make_unique<kube::Watcher>(
      client_, kube::WatchOptions{.collection = Jobs(), .watch_duration = kPatience},
      kube::WatchHandlers{.on_object = note, .on_synced = [synced] { *synced = true; }});
  Await("the list of jobs", [&] { return *synced; });
}

const Cluster::Sighting& Cluster::AwaitEnd(const std::string& job) {
  const Sighting& sighting = Seen(job);
  Await("the end of job " + job, [&] { return sighting.ended_at > 0; });
  return sighting;
}

void Cluster::DeleteJobs() { Send({.method = "DELETE", .collection = Jobs()}); }

}  // namespace edgejobs::bench
