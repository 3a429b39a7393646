#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker-bridge/kube/watcher.h"

// Like tests/support, on which it builds, all of the driver throws on failure.
namespace edgejobs::bench {

inline kube::Collection Jobs() { return {"operations.kubeedge.io/v1alpha2", "imageprepulljobs"}; }

inline constexpr Duration kPatience = 10min;

// Of a steady clock, and finer than an Instant.
double Seconds();

// A pre-pull on the nodes that are named, or else on every simulated one.
struct JobPlan {
  std::string name;
  int64_t concurrency = 1;
  std::vector<std::string> nodes;
  std::vector<std::string> images = {"registry.example/shop/web:v1.4.2", "registry.example/shop/api:v1.4.2",
                                     "registry.example/shop/cache:v7.2"};
  int64_t timeout_seconds = 0;
  std::string failure_tolerate;
  Json rollout;

  Json Manifest() const;
};

// Replaces the status of a job that is at `resource_version`.
kube::Request StatusWrite(const std::string& job, const std::string& resource_version,
                          std::string_view status);

// The API server, as its administrator sees it.
class Cluster {
 public:
  // The latest that the watch has shown of a job.
  struct Sighting {
    bool begun = false;
    int64_t generation = 0;  // An edit of the spec takes back the job's end.
    int64_t succeeded = 0;
    double ended_at = 0;  // Zero until the job has a final phase.
    Json object;          // Null until then.
  };

  Cluster(EventLoop& loop, const std::string& kubeconfig);

  Json Send(kube::Request request);
  // Many at a time. The replies are in the order of the requests.
  std::vector<Json> SendAll(std::vector<kube::Request> requests);

  // Runs the loop until `holds`.
  void Await(std::string_view what, const std::function<bool()>& holds);
  void Pause(Duration wait);
  // How long Await waits from now on.
  void SetPatience(Duration patience) { patience_ = patience; }

  // A watch costs the API server time, so jobs are followed only on request.
  void FollowJobs();
  void StopFollowing() { jobs_.reset(); }
  const Sighting& Seen(const std::string& job) { return sightings_[job]; }
  const Sighting& AwaitEnd(const std::string& job);

  void DeleteJobs();

  kube::Client& Client() { return client_; }

 private:
  EventLoop& loop_;
  kube::Client client_;
  Duration patience_ = kPatience;
  std::map<std::string, Sighting> sightings_;
  std::unique_ptr<kube::Watcher> jobs_;
};

}  // namespace edgejobs::bench
